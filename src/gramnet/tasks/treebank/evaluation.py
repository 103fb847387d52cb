# MOVED
from gramnet.tasks.treebank.bracketing import LEAST_CALIBRATED as LEAST_CALIBRATED
from gramnet.tasks.treebank.bracketing import SHORT as SHORT
from gramnet.tasks.treebank.bracketing import Comparison as Comparison
from gramnet.tasks.treebank.bracketing import Reliability as Reliability
from gramnet.tasks.treebank.bracketing import Tested as Tested
