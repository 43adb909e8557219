"""The JIT."""

from collections.abc import Callable, Mapping
from ctypes import byref, c_char_p, c_size_t, c_void_p
from dataclasses import dataclass, fields
from functools import partial
from typing import Any, Unpack

from . import _module_options, _native
from ._compiler import Compiler, Target
from ._definitions import Definitions
from ._module import Module, Symbol
from ._module_options import ModuleOptions
from ._native import FilePath, Handle, Source, address_of, content, describe, library, text, unsigned
from ._options import Options, to_handle
from ._replaceable import Replaceable
from ._signature import Signature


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


class Jit:
    """Compiles and links IR in this process. Any thread may use it."""

    def __init__(self, **options: Unpack[Options]):
        self._defined = Definitions()
        self._handle = Handle(library.orcjit_jit_free, keep=self._defined)
        library.orcjit_jit_new(to_handle(options), self._handle.out)
        self._defined.watch(self._handle)

    def add(self, source: Source, name: str = "<memory>", **options: Unpack[ModuleOptions]) -> Module:
        """Compiles and links IR text, bitcode or an object. `name` is for messages. No code runs."""
        return self.add_all({name: source}, **options)

    def add_file(self, path: FilePath, **options: Unpack[ModuleOptions]) -> Module:
        """As `add`, from a file."""
        return self._module(library.orcjit_jit_add_file_with, options, _native.path(path))

    def add_all(self, sources: Mapping[str, Source], **options: Unpack[ModuleOptions]) -> Module:
        """As `add`, for named inputs that may refer to each other, and become one module."""
        count, data = len(sources), [content(source) for source in sources.values()]
        names, sizes = (c_char_p * count)(*map(text, sources)), (c_size_t * count)(*map(len, data))
        return self._module(
            library.orcjit_jit_add_with, options, count, names, (c_char_p * count)(*data), sizes
        )

    def _module(self, add: Callable[..., None], options: ModuleOptions, *arguments: object) -> Module:
        handle = Handle(library.orcjit_module_free, keep=self._defined)
        with _module_options.applied(options, self._defined.values) as native_options:
            add(self._handle, native_options, *arguments, handle.out)
        return Module(handle)

    def add_inlinable(self, source: Source, name: str = "<memory>") -> None:
        """Adds a runtime library, as text or bitcode, for the JIT's life. Later modules may inline it."""
        data = content(source)
        library.orcjit_jit_add_inlinable(self._handle, text(name), data, len(data))

    def define(self, name: str, value: Any) -> None:
        """Gives later modules a `Function`, a ctypes function, ctypes data, or an address as an `int`.

        The value is kept while the JIT lives or any of its modules is loaded. A name can be defined once.
        """
        library.orcjit_jit_define_data(self._handle, text(name), address_of(value))
        self._defined.values.append(value)

    def define_replaceable(self, name: str, module: Module, body: str) -> Replaceable:
        """Gives later modules a function whose body can be swapped. It starts as `body`, of `module`."""
        signature = Signature.parse(module._typed_signature(body)).for_library()
        return self._replaceable(
            library.orcjit_jit_define_replaceable, name, signature, module._handle, text(body)
        )

    def declare_replaceable(self, name: str, signature: str) -> Replaceable:
        """As `define_replaceable`, with a type such as `"i64 (ptr, double)"` and no body yet.

        A call before it has a body aborts the process.
        """
        return self._replaceable(library.orcjit_jit_declare_replaceable, name, signature)

    def _replaceable(
        self, define: Callable[..., None], name: str, signature: str, *body: object
    ) -> Replaceable:
        handle = Handle(library.orcjit_replaceable_free, keep=self._defined)
        define(self._handle, text(name), text(signature), *body, handle.out)
        return Replaceable(handle, name, signature)

    def address(self, name: str) -> int:
        """The address that a module added now would bind `name` to. It keeps nothing loaded."""
        address = c_void_p()
        library.orcjit_jit_address(self._handle, text(name), byref(address))
        return address.value or 0

    def symbol_at(self, address: int) -> Symbol | None:
        """The function, internal ones too, whose code holds `address`."""
        symbol = Handle(library.orcjit_symbol_free, keep=self._defined)
        library.orcjit_jit_symbol_at(self._handle, unsigned("address", address, c_size_t), symbol.out)
        if not symbol:
            return None
        # The symbol owns the handle of its module.
        module = Handle(lambda _: None, library.orcjit_symbol_module(symbol), keep=symbol)
        return Symbol._of(symbol, Module(module))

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
