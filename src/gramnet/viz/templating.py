# MOVED
from gramnet.viz.pictures import templates as templates
