"""A module that has been added, and what can be looked up in it."""

from collections.abc import Callable
from ctypes import byref, c_char_p, c_size_t, c_uint64, c_void_p, string_at
from dataclasses import dataclass, field
from typing import Any, Self

from . import _function, _prototype
from ._call import Function
from ._error import Error, ErrorKind, NotFoundError
from ._native import Handle, bytes_of, library, text

_FALLBACKS = (
    *("type", "instruction", "intrinsic", "assembly", "attribute", "convention"),
    *("constant", "exceptions", "size", "debug_info", "module"),
)


@dataclass(frozen=True, kw_only=True)
class Report:
    """What it has taken to add a module. A lazy or tiered module's figures grow as more of it is compiled."""

    read: float
    """Seconds by the clock, like the next four."""
    prepare: float
    optimize: float
    generate: float
    link: float
    size: int
    """Bytes of code and data in memory."""
    cached: bool
    """Whether the cache had all of the code."""
    llvm_functions: int
    """How many functions LLVM's code generator compiled, now or for the cache."""
    optimized_functions: int
    """How many functions of a tiered module have had their quick code replaced."""
    baseline_functions: int
    """How many functions the baseline code generator compiled."""
    fallbacks: dict[str, int] = field(hash=False)
    """How many it left to LLVM, for each reason that applied."""


@dataclass(frozen=True, kw_only=True)
class Symbol:
    """A function or a variable in memory. It keeps its module loaded."""

    name: str
    address: int
    size: int
    module: "Module"

    @classmethod
    def _of(cls, symbol: Handle | int, module: "Module") -> Self:
        name = library.orcjit_symbol_name(symbol).decode()
        address, size = library.orcjit_symbol_address(symbol), library.orcjit_symbol_size(symbol)
        return cls(name=name, address=address, size=size, module=module)


class Module:
    """Code that a `Jit` has linked. It unloads when this, its functions and modules that link to it are gone."""

    # Without this, Python would iterate by calling `__getitem__` with numbers.
    __iter__ = None

    def __init__(self, handle: Handle):
        self._handle = handle
        self._functions: dict[str, Function] = {}

    def __repr__(self) -> str:
        return f"<orcjit.Module {self.name!r}>"

    @property
    def name(self) -> str:
        """The name that it was added under."""
        return str(library.orcjit_module_name(self._handle), "utf-8")

    def __getitem__(self, name: str) -> Function:
        """A function whose types come from the IR. It keeps the module loaded."""
        if function := self._functions.get(name):
            return function
        try:
            signature = self._typed_signature(name)
        except Error as error:
            if error.kind == ErrorKind.NOT_FOUND:
                raise NotFoundError(str(error), error.kind, error.symbols) from None
            raise
        # The function refers to the handle alone, since a cycle would delay unloading.
        function = _function.make(name, signature, self._callable_address(name), self._handle)
        return self._functions.setdefault(name, function)

    def __contains__(self, name: str) -> bool:
        """Whether the module exports a function or a variable of this name. Nothing is compiled."""
        try:
            self._signature(name)
        except Error as error:
            return error.kind == ErrorKind.SIGNATURE
        return True

    def function(self, name: str, result: type | None, *parameters: type) -> Callable[..., Any]:
        """A ctypes function, which keeps the module loaded. Types that could only give garbage are refused."""
        address = self._callable_address(name)
        function = _prototype.make(self._handle, name, self._signature(name), address, result, parameters)
        function.module = self
        return function  # type: ignore[no-any-return]

    def address(self, name: str) -> int:
        """The address of a global or a function. An address does not keep the module loaded."""
        address = c_void_p()
        library.orcjit_module_address(self._handle, text(name), byref(address))
        return address.value or 0

    def symbols(self) -> list[Symbol]:
        """The functions and variables that `address` finds, by name. A lazy module compiles them all first."""
        symbols = Handle(library.orcjit_symbols_free)
        library.orcjit_module_symbols(self._handle, symbols.out)
        count = library.orcjit_symbols_count(symbols)
        return [Symbol._of(library.orcjit_symbols_get(symbols, index), self) for index in range(count)]

    def section(self, name: str) -> bytes | None:
        """A copy of a read-only section as it was linked, such as `.llvm_stackmaps`."""
        start, size = c_void_p(), c_size_t()
        library.orcjit_module_section(self._handle, text(name), byref(start), byref(size))
        return string_at(start, size.value) if start else None

    def warnings(self) -> list[str]:
        """The ways in which this will not behave as an executable would, each with the way round."""
        found: list[str] = []
        while True:
            buffer = Handle(library.orcjit_buffer_free)
            library.orcjit_module_warning(self._handle, len(found), buffer.out)
            if not buffer:
                return found
            found.append(bytes_of(buffer).decode())

    def report(self) -> Report:
        """What compiling and linking this has taken so far."""

        def get(key: str) -> Any:
            value = c_uint64()
            library.orcjit_module_report(self._handle, text(key), byref(value))
            return value.value

        times = {key: get(f"{key}_ns") / 1e9 for key in ("read", "prepare", "optimize", "generate", "link")}
        counts = {
            key: get(key) for key in ("size", "llvm_functions", "optimized_functions", "baseline_functions")
        }
        fallbacks = {reason: count for reason in _FALLBACKS if (count := get(f"fallback_{reason}"))}
        return Report(cached=bool(get("cached")), fallbacks=fallbacks, **times, **counts)

    def optimize(self, *names: str) -> None:
        """Optimises these functions of a tiered module now, and all that they can reach."""
        library.orcjit_module_optimize(self._handle, len(names), (c_char_p * len(names))(*map(text, names)))

    def optimize_all(self) -> None:
        """As `optimize`, for every function."""
        library.orcjit_module_optimize_all(self._handle)

    def wait_for_optimizer(self) -> None:
        """Returns once the functions of a tiered module that are hot by now have been swapped in."""
        library.orcjit_module_wait_for_optimizer(self._handle)

    def run_constructors(self) -> None:
        """Runs constructors once, after those of the modules that this one links to. Destructors run at unload."""
        library.orcjit_module_run_constructors(self._handle)

    def _callable_address(self, name: str) -> int:
        address = c_void_p()
        library.orcjit_module_function(self._handle, text(name), byref(address))
        return address.value or 0

    def _signature(self, name: str) -> str | None:
        buffer = Handle(library.orcjit_buffer_free)
        library.orcjit_module_signature(self._handle, text(name), buffer.out)
        return bytes_of(buffer).decode() if buffer else None

    def _typed_signature(self, name: str) -> str:
        if signature := self._signature(name):
            return signature
        message = (
            f"`{name}` comes from an object or from assembly, which carries no types\n"
            "  help: give ctypes types to `Module.function`"
        )
        raise Error(message, ErrorKind.SIGNATURE, (name,))
