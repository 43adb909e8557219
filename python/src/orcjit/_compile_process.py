"""The package's own compile process, a script that is installed with it."""

import os
import sys
from ctypes import c_char_p
from importlib import metadata

from ._error import Error, ErrorKind
from ._native import library

_SCRIPT = "orcjit-compile-process"


def script() -> str:
    """The script's path, whether or not its folder is in `PATH`."""
    for file in metadata.files("orcjit") or ():
        if file.stem == _SCRIPT:
            return os.path.normpath(str(file.locate()))
    raise Error(f"`{_SCRIPT}` was not installed with this package", ErrorKind.OPTION)


def main() -> None:
    count = len(sys.argv)
    library.orcjit_serve_compile_process(count, (c_char_p * count)(*map(os.fsencode, sys.argv)))
    sys.exit("error: a compile process must be started by a JIT")
