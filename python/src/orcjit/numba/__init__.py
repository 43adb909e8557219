"""Makes Numba generate, link and run its code with orcjit: call `install` before Numba compiles anything."""

import re
from importlib import import_module

import orcjit

from . import _startup

__all__ = ["install", "jit"]

# We replace parts of `numba.core.codegen`, which is not public. It is the same in all of these releases.
_OLDEST, _NEWEST = (0, 63), (0, 68)


def install() -> None:
    """Puts orcjit in place of MCJIT, here and in children of `multiprocessing`. A second call does nothing.

    Raises `RuntimeError` if this version of Numba is not supported, or if Numba has compiled code already.
    """
    _check_version(import_module("numba").__version__)
    from . import _hooks

    _hooks.install()
    _startup.pass_on_to_children(_install_on_import)


def jit() -> orcjit.Jit:
    """The JIT that holds the code of Numba's CPU target. Calls `install` first."""
    install()
    from . import _hooks

    return _hooks.cpu_engine().jit


def _install_on_import() -> None:
    """As `install`, but leaves importing Numba to the program, which may first set Numba's variables."""
    _startup.pass_on_to_children(_install_on_import)
    _startup.after_import("numba", install)


def _check_version(version: str) -> None:
    release = re.match(r"(\d+)\.(\d+)", version)
    if not release or not _OLDEST <= (int(release[1]), int(release[2])) <= _NEWEST:
        oldest, newest = ("{}.{}".format(*bound) for bound in (_OLDEST, _NEWEST))
        raise RuntimeError(
            f"orcjit.numba supports Numba {oldest} to {newest}, and this is Numba {version}\n"
            f"  help: pip install 'numba=={newest}.*'"
        )
