"""From any model that accepts or rejects strings to a small context-free grammar."""
