"""Context-free grammars: reading, the exact chart, drawing strings."""
