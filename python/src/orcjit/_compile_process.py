"""The package's own compile process."""

import os
import sys

from . import _command


def script() -> str:
    """The program that `compile_process=True` starts: the package's `orcjit`, which needs no interpreter."""
    return os.fspath(_command.PROGRAM)


def main() -> None:
    """`orcjit-compile-process`, which is the command with no other use."""
    if sys.argv[1:] != ["compile-process"]:
        sys.exit("error: a compile process must be started by a JIT")
    _command.main()
