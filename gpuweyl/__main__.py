"""`python -m gpuweyl` is the `gpuweyl` command."""

import sys

from gpuweyl.cli import main

if __name__ == "__main__":
    sys.exit(main())
