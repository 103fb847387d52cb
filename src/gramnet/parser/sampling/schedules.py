# MOVED
from gramnet.parser.single_units.schedules import FROZEN as FROZEN
from gramnet.parser.single_units.schedules import Annealing as Annealing
