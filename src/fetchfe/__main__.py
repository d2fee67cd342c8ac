"""Runs the command line as `python -m fetchfe`."""

import sys

from fetchfe._cli import main

if __name__ == "__main__":
    sys.exit(main())
