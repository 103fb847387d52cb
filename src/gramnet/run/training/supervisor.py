# MOVED
from gramnet.run.training.checkpoint_files import Record as Record
from gramnet.run.training.loop import Supervisor as Supervisor
