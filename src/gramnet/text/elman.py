# MOVED
from gramnet.text.toy_corpora import ELMAN as NAME  # noqa: F401
from gramnet.text.toy_corpora import ELMAN_CAVEAT as CAVEAT  # noqa: F401
from gramnet.text.toy_corpora import elman_sentences as elman_sentences
