# MOVED
from gramnet.text.toy_corpora import CORPUS as CORPUS
from gramnet.text.toy_corpora import STANDIN as NAME  # noqa: F401
from gramnet.text.toy_corpora import STANDIN_CAVEAT as CAVEAT  # noqa: F401
from gramnet.text.toy_corpora import standin as standin
