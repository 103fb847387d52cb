"""The Elman cell, and the networks that are built on it."""
