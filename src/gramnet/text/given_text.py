# MOVED
from gramnet.text.sentences import given_text as given_text
from gramnet.text.sentences import given_texts as given_texts
