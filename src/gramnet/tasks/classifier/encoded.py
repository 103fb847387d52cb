# MOVED
from gramnet.tasks.classifier.data import Encoded as Encoded
from gramnet.tasks.classifier.data import Encoder as Encoder
from gramnet.tasks.classifier.data import automatons_encoder as automatons_encoder
from gramnet.tasks.classifier.data import foreign_symbols as foreign_symbols
from gramnet.tasks.classifier.data import network_scores as network_scores
from gramnet.tasks.classifier.data import sentence_scores as sentence_scores
from gramnet.tasks.classifier.data import warn_of_foreign_symbols as warn_of_foreign_symbols
from gramnet.text.encoders import DiscreteEncoder as DiscreteEncoder
