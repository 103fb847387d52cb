# MOVED
from gramnet.text.languages import draw_examples as draw_examples
from gramnet.text.languages import source_of as source_of
