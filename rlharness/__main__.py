import sys

from rlharness.cli.dispatch import main

if __name__ == "__main__":
    sys.exit(main())
