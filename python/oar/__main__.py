"""The `oar` command of an installed package, which becomes the program that lies inside it."""

import os
import signal
import sys
from typing import NoReturn


def main() -> NoReturn:
    for number in (signal.SIGPIPE, signal.SIGXFSZ):  # Python ignores these, and exec keeps that
        signal.signal(number, signal.SIG_DFL)
    os.execv(os.path.join(os.path.dirname(__file__), "bin", "oar"), ["oar", *sys.argv[1:]])


if __name__ == "__main__":
    main()
