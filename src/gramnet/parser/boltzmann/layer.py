# MOVED
from gramnet.chart.rules import Layer as Layer
from gramnet.chart.rules import Marks as Marks
from gramnet.chart.rules import ScoredSentence as ScoredSentence
