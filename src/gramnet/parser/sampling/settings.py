# MOVED
from gramnet.parser.chains import Sampling as Sampling
