# MOVED
from gramnet.run.results import writing_board as writing_board
