"""English words to tags and classes."""
