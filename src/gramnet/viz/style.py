# MOVED
from gramnet.viz.plots import styled as styled
