# MOVED
from gramnet.cli.arguments import add_sentence_arguments as add_sentence_arguments
from gramnet.cli.arguments import given_sentences as given_sentences
