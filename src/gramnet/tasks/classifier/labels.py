# MOVED
from gramnet.tasks.classifier.corpus import GivenLabel as GivenLabel
from gramnet.tasks.classifier.corpus import bad_and_good as bad_and_good
from gramnet.tasks.classifier.corpus import given_groups as given_groups
from gramnet.tasks.classifier.corpus import given_labels as given_labels
from gramnet.tasks.classifier.corpus import has_meaning as has_meaning
from gramnet.tasks.classifier.corpus import refuse_without_meaning as refuse_without_meaning
from gramnet.tasks.classifier.corpus import truth as truth
