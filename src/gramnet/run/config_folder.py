# MOVED
from gramnet.run.recipes import config_folder as config_folder
