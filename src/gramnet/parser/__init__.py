"""The parser and its results."""
