# MOVED
from gramnet.run.training.module import TrainingModule as RoundModule  # noqa: F401
