"""The only code that knows Hydra: a short file for each task, and what they share."""
