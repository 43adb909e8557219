"""Runs an unchanged program, after a backend has been installed."""

import os
import runpy
import sys
from collections.abc import Callable


def run(install: Callable[[], None], name: str) -> None:
    """Acts as `python -m NAME`: calls `install`, and then runs the script or the module in `sys.argv`."""
    as_module = sys.argv[1:2] == ["-m"]
    del sys.argv[: 2 if as_module else 1]
    if not sys.argv or sys.argv[0].startswith("-"):
        print(f"usage: python -m {name} (SCRIPT | -m MODULE) [ARGUMENT...]", file=sys.stderr)
        sys.exit(2)

    install()
    if as_module:
        runpy.run_module(sys.argv[0], run_name="__main__", alter_sys=True)
    else:
        sys.path.insert(0, os.path.dirname(os.path.realpath(sys.argv[0])))
        runpy.run_path(sys.argv[0], run_name="__main__")
