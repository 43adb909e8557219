"""Compiling apart from loading."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Self, Unpack

from ._native import Handle, Source, bytes_of, content, describe, library, text
from ._options import Options, to_handle


@dataclass(frozen=True, kw_only=True)
class Target:
    """What code is generated for."""

    triple: str
    cpu: str
    features: str
    data_layout: str
    reserve_x18: bool


class Compiler:
    """Turns IR into the objects that a `Jit` would link. Any thread may use it.

    The code need not run here, so `cpu` and `features` are taken as given. With another `triple` than
    the host's, the default CPU is that platform's baseline.
    """

    def __init__(self, triple: str | None = None, **options: Unpack[Options]):
        self._handle = Handle(library.orcjit_compiler_free)
        library.orcjit_compiler_new(
            to_handle(options), None if triple is None else text(triple), self._handle.out
        )

    @classmethod
    def _of_jit(cls, jit: Handle) -> Self:
        compiler = cls.__new__(cls)
        compiler._handle = Handle(library.orcjit_compiler_free)
        library.orcjit_jit_compiler(jit, compiler._handle.out)
        return compiler

    @property
    def target(self) -> Target:
        """What this compiles for."""
        get = partial(describe, library.orcjit_compiler_describe, self._handle)
        texts = {key: get(key) for key in ("triple", "cpu", "features", "data_layout")}
        return Target(reserve_x18=get("reserve_x18") == "true", **texts)

    def object(self, ir: Source, name: str = "<memory>") -> bytes:
        """Compiles text or bitcode. The object holds no addresses, so another process can add it."""
        return self._compile(library.orcjit_compiler_object, ir, name)

    def assembly(self, ir: Source, name: str = "<memory>") -> str:
        """Compiles text or bitcode to assembly."""
        return self._compile(library.orcjit_compiler_assembly, ir, name).decode()

    def _compile(self, function: Callable[..., None], ir: Source, name: str) -> bytes:
        data, buffer = content(ir), Handle(library.orcjit_buffer_free)
        function(self._handle, text(name), data, len(data), buffer.out)
        return bytes_of(buffer)
