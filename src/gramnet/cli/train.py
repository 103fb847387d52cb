"""`gramnet train`: Hydra takes the arguments."""

from gramnet.cli.launch import launch as run

__all__ = ["run"]
