# MOVED
from gramnet.grammar.language import StringDrawer as StringDrawer
