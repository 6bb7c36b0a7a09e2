"""The same as `deltasweep evaluate`."""

import sys

from deltasweep.cli import main

if __name__ == "__main__":
    main(["evaluate", *sys.argv[1:]])
