# MOVED
from gramnet.viz.plots import picture_of as _svg  # noqa: F401
