# MOVED
from gramnet.nn.recurrence import Batch as Batch
