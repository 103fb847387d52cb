# MOVED
from gramnet.tasks.treebank.words import SLOTS as SLOTS
from gramnet.tasks.treebank.words import plain_words as plain_words
