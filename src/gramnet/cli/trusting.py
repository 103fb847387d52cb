# MOVED
from gramnet.cli.arguments import add_trust_argument as add_trust_argument
