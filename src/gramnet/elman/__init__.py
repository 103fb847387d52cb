"""The Elman network and its training."""
