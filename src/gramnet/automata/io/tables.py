# MOVED
from gramnet.automata.tables import MAX_STATES as MAX_STATES
from gramnet.automata.tables import VERDICTS as VERDICTS
from gramnet.automata.tables import Label as Label
from gramnet.automata.tables import check_size as check_size
