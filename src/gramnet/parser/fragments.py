# MOVED
from gramnet.parser.results import Diagnosis as Diagnosis
