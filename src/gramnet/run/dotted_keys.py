# MOVED
from gramnet.sections import dotted as dotted
from gramnet.sections import spelled as spelled
