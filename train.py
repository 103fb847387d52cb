"""Run an experiment: `python train.py experiment=window2`. The same program as `gramnet train`."""

import sys

from gramnet.cli import main

if __name__ == "__main__":
    sys.argv.insert(1, "train")
    sys.exit(main())
