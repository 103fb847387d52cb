# MOVED
from gramnet.run.training.recipe import TrainerOptions as TrainerOptions
