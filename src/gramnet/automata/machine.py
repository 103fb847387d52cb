# MOVED
from gramnet.automata.machines import Deterministic as Deterministic
from gramnet.automata.machines import Machine as Machine
