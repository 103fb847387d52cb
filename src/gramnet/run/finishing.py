# MOVED
from gramnet.run.results import finish_run as finish_run
