"""The same as `deltasweep predict`."""

import sys

from deltasweep.cli import main

if __name__ == "__main__":
    main(["predict", *sys.argv[1:]])
