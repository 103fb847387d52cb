# MOVED
from gramnet.nn.pretrained import full_name as full_name
