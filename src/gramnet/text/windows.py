# MOVED
from gramnet.text.encoders import DiscreteEncoder as DiscreteEncoder
from gramnet.text.encoders import WindowEncoder as WindowEncoder
