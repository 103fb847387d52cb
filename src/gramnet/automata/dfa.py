# MOVED
from gramnet.automata.machines import Automaton as Automaton
from gramnet.automata.machines import MooreMachine as MooreMachine
from gramnet.automata.machines import load_machine as load_machine
from gramnet.automata.machines import machine_of as machine_of
