"""Runs an unchanged Numba program on orcjit."""

from .._launch import run
from . import _install_on_import

run(_install_on_import, "orcjit.numba")
