# MOVED
from gramnet.tasks.treebank.network import EncodedWords as EncodedWords
from gramnet.tasks.treebank.network import TreebankEncoder as TreebankEncoder
