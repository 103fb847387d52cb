"""From text to what a network reads."""
