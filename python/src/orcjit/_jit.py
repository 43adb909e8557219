"""The JIT and its modules."""

import ctypes
from collections.abc import Callable, Mapping
from ctypes import byref, c_char_p, c_size_t, c_void_p
from dataclasses import dataclass, fields
from functools import partial
from typing import Any, Unpack

from . import _native
from ._compiler import Compiler, Target
from ._definitions import Definitions
from ._native import FilePath, Handle, Source, content, describe, library, text, unsigned
from ._options import Options, to_handle


@dataclass(frozen=True, kw_only=True)
class Host(Target):
    """What a bug report should say of this machine and build."""

    code_model: str
    page_size: int
    llvm_version: str
    builtins: str


@dataclass(frozen=True, kw_only=True)
class Stats:
    """Loaded modules, and bytes: of address space, of their pages, and of code and data in those."""

    modules: int
    reserved: int
    committed: int
    used: int


class Module:
    """Code that a `Jit` has linked. It unloads when this, its functions and modules that link to it are gone."""

    def __init__(self, handle: Handle):
        self._handle = handle

    def function(self, name: str, result: type | None, *parameters: type) -> Callable[..., Any]:
        """A ctypes function, which keeps the module loaded. Its types are not checked against the IR."""
        address = c_void_p()
        library.orcjit_module_function(self._handle, text(name), byref(address))
        function: Any = ctypes.CFUNCTYPE(result, *parameters)(address.value or 0)
        function.module = self
        return function  # type: ignore[no-any-return]

    def address(self, name: str) -> int:
        """The address of a global or a function. An address does not keep the module loaded."""
        address = c_void_p()
        library.orcjit_module_address(self._handle, text(name), byref(address))
        return address.value or 0

    def run_constructors(self) -> None:
        """Runs constructors once, after those of the modules that this one links to. Destructors run at unload."""
        library.orcjit_module_run_constructors(self._handle)


class Jit:
    """Compiles and links IR in this process. Any thread may use it."""

    def __init__(self, **options: Unpack[Options]):
        self._defined = Definitions()
        self._handle = Handle(library.orcjit_jit_free, keep=self._defined)
        library.orcjit_jit_new(to_handle(options), self._handle.out)
        self._defined.watch(self._handle)

    def add(self, source: Source, name: str = "<memory>") -> Module:
        """Compiles and links IR text, bitcode or an object. `name` is for messages. No code runs."""
        return self.add_all({name: source})

    def add_file(self, path: FilePath) -> Module:
        """As `add`, from a file."""
        return self._module(library.orcjit_jit_add_file, _native.path(path))

    def add_all(self, sources: Mapping[str, Source]) -> Module:
        """As `add`, for named inputs that may refer to each other, and become one module."""
        count, data = len(sources), [content(source) for source in sources.values()]
        names, sizes = (c_char_p * count)(*map(text, sources)), (c_size_t * count)(*map(len, data))
        return self._module(library.orcjit_jit_add_all, count, names, (c_char_p * count)(*data), sizes)

    def _module(self, add: Callable[..., None], *arguments: object) -> Module:
        handle = Handle(library.orcjit_module_free, keep=self._defined)
        add(self._handle, *arguments, handle.out)
        return Module(handle)

    def define(self, name: str, value: Any) -> None:
        """Gives later modules a ctypes function, ctypes data, or an address as an `int`.

        The value is kept while the JIT lives or any of its modules is loaded. A name can be defined once.
        """
        if isinstance(value, int):
            address = unsigned("value", value, c_size_t)
        elif hasattr(value, "argtypes"):
            address = c_void_p.from_address(ctypes.addressof(value)).value or 0
        else:
            address = ctypes.addressof(value)
        library.orcjit_jit_define_data(self._handle, text(name), address)
        self._defined.values.append(value)

    def load_library(self, path: FilePath) -> None:
        """Loads a shared library, which runs its constructors, for later modules."""
        library.orcjit_jit_load_library(self._handle, _native.path(path))

    @property
    def compiler(self) -> Compiler:
        """A compiler with this JIT's target and options."""
        return Compiler._of_jit(self._handle)

    @property
    def host(self) -> Host:
        """The machine, as this JIT sees it."""
        get = partial(describe, library.orcjit_jit_describe, self._handle)
        texts = {field.name: get(field.name) for field in fields(Host) if field.type is str}
        return Host(page_size=int(get("page_size")), reserve_x18=get("reserve_x18") == "true", **texts)

    def stats(self) -> Stats:
        """How many modules are loaded, and the memory that they take."""
        values = {field.name: c_size_t() for field in fields(Stats)}
        for key, value in values.items():
            library.orcjit_jit_stat(self._handle, text(key), byref(value))
        return Stats(**{key: value.value for key, value in values.items()})
