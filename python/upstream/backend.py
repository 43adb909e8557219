"""A pytest plugin that installs orcjit's backend when `DEV` asks for it."""

from tinygrad.helpers import DEV

if DEV.renderer == "ORCJIT":
    import orcjit.tinygrad

    orcjit.tinygrad.install()
