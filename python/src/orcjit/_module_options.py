"""Options for one module."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from ctypes import c_uint32
from typing import Any, TypedDict

from . import _call
from ._native import Handle, address_of, library, text, unsigned


class ModuleOptions(TypedDict, total=False):
    """The keyword arguments of `Jit.add` and its kin. What is not set, or is `None`, is as the JIT has it."""

    opt_level: int | None
    """From 0 to 3."""
    passes: str | None
    """Replaces the IR passes, in the syntax of `opt -passes`. `""` runs none."""
    resolver: Callable[[str], Any] | None
    """Is asked first for each import. It returns what `Jit.define` takes, or `None` for the usual search."""


@contextmanager
def applied(options: ModuleOptions, kept: list[object]) -> Iterator[Handle]:
    """The library's form of the options, for the call that adds a module. Raises what a resolver raised in it.

    The ctypes objects that a resolver returns are added to `kept`.
    """
    for name in options.keys() - ModuleOptions.__annotations__:
        names = ", ".join(ModuleOptions.__annotations__)
        raise TypeError(f"there is no option {name!r} for one module; the options are {names}")
    handle = Handle(library.orcjit_module_options_free, library.orcjit_module_options_new())
    if (level := options.get("opt_level")) is not None:
        library.orcjit_module_options_set_opt_level(handle, unsigned("opt_level", level, c_uint32))
    if (passes := options.get("passes")) is not None:
        library.orcjit_module_options_set_passes(handle, text(passes))
    if (function := options.get("resolver")) is None:
        yield handle
        return

    resolver = _Resolver(function, kept)
    library.orcjit_module_options_set_resolver(handle, *_call.resolver(resolver))
    try:
        yield handle
    finally:
        resolver.finish_adding()


class _Resolver:
    """Stands between the library and the user's function, since no exception can pass through the library."""

    def __init__(self, function: Callable[[str], Any], kept: list[object]):
        if not callable(function):
            raise TypeError(f"`resolver` must be callable, not {type(function).__name__}")
        self._function, self._kept = function, kept
        self._is_adding = True
        self._raised: BaseException | None = None

    def __call__(self, name: str) -> int:
        try:
            value = None if self._raised else self._function(name)
            address = 0 if value is None else address_of(value)
        except BaseException as raised:
            # A lazy or tiered module may ask again later. No call is there to fail then, so Python prints it.
            if not self._is_adding:
                raise
            self._raised = raised
            return 0
        if address and not isinstance(value, int):
            self._kept.append(value)
        return address

    def finish_adding(self) -> None:
        raised, self._raised, self._is_adding = self._raised, None, False
        if raised:
            raise raised
