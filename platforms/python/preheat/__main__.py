"""The `preheat` command. The program takes over the process, so that it measures nothing of Python's."""

import os
import signal
import sys
from pathlib import Path
from typing import NoReturn


def main() -> NoReturn:
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)  # Python ignores it, and the program would inherit that.
    os.execv(Path(__file__).parent / "bin/preheat", ["preheat", *sys.argv[1:]])


if __name__ == "__main__":
    main()
