"""The `orcjit` command, which hands the process over to the native program in this package.

An installer can put a program on `PATH`, but cannot tell it where the package's library is.
"""

import os
import signal
import sys
from pathlib import Path
from typing import NoReturn

PROGRAM = Path(__file__).with_name("orcjit.exe" if sys.platform == "win32" else "orcjit")


def _inherited_environment() -> dict[bytes, bytes]:
    """The environment before Python changed it: in the C locale, it sets `LC_CTYPE` (PEP 538)."""
    try:
        entries = Path("/proc/self/environ").read_bytes().split(b"\0")
    except OSError:
        entries = [os.fsencode(f"{name}={value}") for name, value in os.environ.items()]
    parts = (entry.partition(b"=") for entry in entries)
    return {name: value for name, equals, value in parts if name and equals}


def main() -> NoReturn:
    try:
        if sys.platform == "win32":
            import ctypes
            import subprocess

            # Windows has no `exec`. Ctrl-C reaches both processes, and the child decides what it means.
            signal.signal(signal.SIGINT, lambda *_: None)
            sys.exit(ctypes.c_int(subprocess.call([PROGRAM, *sys.argv[1:]])).value)
        else:
            # `exec` resets Python's handler for SIGINT, but not the signals that Python ignores.
            for number in (signal.SIGPIPE, signal.SIGXFSZ):
                signal.signal(number, signal.SIG_DFL)
            os.execve(PROGRAM, [str(PROGRAM), *sys.argv[1:]], _inherited_environment())
    except OSError as error:
        sys.exit(f"error: cannot run {PROGRAM}: {error.strerror}")
