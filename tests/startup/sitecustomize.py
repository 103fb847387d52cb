"""Run as each Python process of the tests starts, a launcher's workers included.

As in the command: collecting garbage costs seconds while torch is imported, and again at exit.
"""

import atexit
import gc

gc.set_threshold(100_000)
atexit.register(gc.freeze)
