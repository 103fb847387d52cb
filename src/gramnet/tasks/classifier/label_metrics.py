# MOVED
from gramnet.tasks.classifier.labelled import balanced_accuracy as balanced_accuracy
from gramnet.tasks.classifier.labelled import label_metrics as label_metrics
