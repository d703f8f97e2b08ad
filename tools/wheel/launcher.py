"""The `oxcl` command of a wheel, which starts the executable beside this file."""

import os
import signal
import subprocess
import sys


def main() -> None:
    executable = os.path.join(os.path.dirname(__file__), "oxcl")
    if sys.platform == "win32":
        # Its `execv` would not wait. The console sends Ctrl-C to the command by itself.
        signal.signal(signal.SIGINT, lambda *_: None)
        sys.exit(subprocess.call([f"{executable}.exe", *sys.argv[1:]]))
    os.execv(executable, [executable, *sys.argv[1:]])
