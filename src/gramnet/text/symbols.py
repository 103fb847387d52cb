# MOVED
from gramnet.text.encoders import STOPPED as STOPPED
from gramnet.text.encoders import STOPS as STOPS
from gramnet.text.encoders import Encoding as Encoding
from gramnet.text.encoders import SymbolEncoder as SymbolEncoder
from gramnet.text.encoders import refuse_unspaced as refuse_unspaced
from gramnet.text.english.fine_tags import TAG as TAG
