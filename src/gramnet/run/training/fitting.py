# MOVED
from gramnet.run.training.loop import fit_module as fit_module
from gramnet.run.training.loop import watches_single_updates as watches_single_updates
