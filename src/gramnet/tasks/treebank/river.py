# MOVED
from gramnet.tasks.treebank.reading import SAMPLE_CAVEAT as CAVEAT  # noqa: F401
from gramnet.tasks.treebank.reading import SAMPLE_NAME as NAME  # noqa: F401
