# MOVED
from gramnet.text.english.classes import class_gloss as class_gloss
from gramnet.text.english.fine_tags import ITSELF as ITSELF
from gramnet.text.english.fine_tags import tag_gloss as tag_gloss
from gramnet.text.english.fine_tags import tag_of as tag_of
