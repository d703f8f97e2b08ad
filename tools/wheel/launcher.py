"""The `oxcl` command of a wheel, which starts the executable beside this file."""

import os
import sys


def main() -> None:
    executable = os.path.join(os.path.dirname(__file__), "oxcl")
    os.execv(executable, [executable, *sys.argv[1:]])
