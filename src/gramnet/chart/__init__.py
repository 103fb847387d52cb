"""The chart over a semiring: as tensor ops for any device, and as a CPU kernel."""
