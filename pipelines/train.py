"""The same as `deltasweep train`."""

import sys

from deltasweep.cli import main

if __name__ == "__main__":
    main(["train", *sys.argv[1:]])
