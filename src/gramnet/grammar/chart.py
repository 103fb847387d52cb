# MOVED
from gramnet.grammar.language import recognises as recognises
