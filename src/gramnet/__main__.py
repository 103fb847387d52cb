"""`python -m gramnet` is the `gramnet` command."""

import sys

from gramnet.cli import main

if __name__ == "__main__":
    sys.exit(main())
