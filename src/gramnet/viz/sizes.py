# MOVED
from gramnet.viz.plots import size_against_fidelity as size_against_fidelity
