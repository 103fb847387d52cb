# MOVED
from gramnet.parser.request import Biases as Biases
from gramnet.parser.request import Couplings as Couplings
from gramnet.parser.request import check_preferences as check_preferences
from gramnet.parser.request import strength_held as strength_held
