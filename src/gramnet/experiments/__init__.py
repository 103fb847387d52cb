"""The only code that knows Hydra and a run's folder."""
