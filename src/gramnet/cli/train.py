"""`gramnet train`: Hydra takes the arguments."""

from gramnet.experiments.launch import launch as run

__all__ = ["run"]
