import os
import sys

if __name__ == "__main__":
    # `python -m` puts the working directory first, and that may be a stranger's run folder.
    if sys.path[0] == os.getcwd():  # noqa: PTH109  pathlib would be an import
        del sys.path[0]

    from rlharness.cli.dispatch import main

    sys.exit(main())
