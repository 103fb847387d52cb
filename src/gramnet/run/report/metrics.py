# MOVED
from gramnet.run.report.page import GROUP_SIZES as GROUP_SIZES
from gramnet.run.report.page import group_figures as group_figures
