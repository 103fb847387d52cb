# MOVED
from gramnet.automata.description import Usage as Usage
from gramnet.automata.description import Worded as Worded
from gramnet.automata.description import sampled_rows as sampled_rows
