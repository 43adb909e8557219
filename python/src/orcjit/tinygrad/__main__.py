"""Runs an unchanged tinygrad program on orcjit."""

from .._launch import run
from . import install

run(install, "orcjit.tinygrad")
