# MOVED
from gramnet.tasks.classifier.equations import squared_error as squared_error
