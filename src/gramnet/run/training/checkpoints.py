# MOVED
from gramnet.run.training.checkpoint_files import best_of as best_of
from gramnet.run.training.loop import Checkpoints as Checkpoints
