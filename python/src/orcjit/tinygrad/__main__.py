"""Runs an unchanged tinygrad program on orcjit."""

import os
import runpy
import sys

from . import install

USAGE = "usage: python -m orcjit.tinygrad (SCRIPT | -m MODULE) [ARGUMENT...]"


def main() -> None:
    as_module = sys.argv[1:2] == ["-m"]
    del sys.argv[: 2 if as_module else 1]
    if not sys.argv or sys.argv[0].startswith("-"):
        print(USAGE, file=sys.stderr)
        sys.exit(2)

    install()
    if as_module:
        runpy.run_module(sys.argv[0], run_name="__main__", alter_sys=True)
    else:
        sys.path.insert(0, os.path.dirname(os.path.realpath(sys.argv[0])))
        runpy.run_path(sys.argv[0], run_name="__main__")


main()
