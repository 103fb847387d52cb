# MOVED
from gramnet.cli.arguments import printing_caveat as telling  # noqa: F401
