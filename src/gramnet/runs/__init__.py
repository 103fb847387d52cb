"""A run's folder: its format, resuming, reusing and gathering."""
