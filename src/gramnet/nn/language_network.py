# MOVED
from gramnet.nn.network import LanguageArchitecture as LanguageArchitecture
from gramnet.nn.network import LanguageNetwork as LanguageNetwork
from gramnet.nn.network import log_probabilities as log_probabilities
from gramnet.nn.network import perplexity as perplexity
