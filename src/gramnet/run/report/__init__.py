"""The page that every run writes. Each task says what goes on it, in its own `report.py`."""
