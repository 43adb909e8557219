"""liborcjit's functions, and the ownership of its handles."""

import ctypes
import itertools
import os
import sys
from collections.abc import Callable
from ctypes import byref, c_bool, c_char_p, c_double, c_int, c_size_t, c_uint32, c_uint64, c_void_p
from pathlib import Path
from typing import Any, TypeAlias

from ._call import Function
from ._error import Error, ErrorKind

Source: TypeAlias = str | bytes | bytearray | memoryview
FilePath: TypeAlias = str | bytes | os.PathLike[str] | os.PathLike[bytes]

_FILE = {"darwin": "liborcjit.dylib", "win32": "orcjit.dll"}.get(sys.platform, "liborcjit.so")
# A `CDLL` releases the GIL during each call, so other threads run while one compiles.
library = ctypes.CDLL(str(Path(__file__).with_name(_FILE)))

_HANDLES = (
    *("buffer", "compiler", "error", "jit", "module", "module_options", "options"),
    *("replaceable", "replaced", "symbol", "symbols", "watch"),
)
_INPUT = (c_char_p, c_char_p, c_size_t)
# The parameters of each function that returns an error.
_FALLIBLE: dict[str, tuple[type, ...]] = {
    "compiler_new": (c_void_p, c_char_p, c_void_p),
    "compiler_object": (c_void_p, *_INPUT, c_void_p),
    "compiler_assembly": (c_void_p, *_INPUT, c_void_p),
    "compiler_describe": (c_void_p, c_char_p, c_void_p),
    "jit_new": (c_void_p, c_void_p),
    "jit_add": (c_void_p, *_INPUT, c_void_p),
    "jit_add_file_with": (c_void_p, c_void_p, c_char_p, c_void_p),
    "jit_add_with": (c_void_p, c_void_p, c_size_t, c_void_p, c_void_p, c_void_p, c_void_p),
    "jit_add_inlinable": (c_void_p, *_INPUT),
    "jit_address": (c_void_p, c_char_p, c_void_p),
    "jit_symbol_at": (c_void_p, c_void_p, c_void_p),
    "jit_define_replaceable": (c_void_p, c_char_p, c_char_p, c_void_p, c_char_p, c_void_p),
    "jit_declare_replaceable": (c_void_p, c_char_p, c_char_p, c_void_p),
    "jit_define_data": (c_void_p, c_char_p, c_void_p),
    "jit_load_library": (c_void_p, c_char_p),
    "jit_compiler": (c_void_p, c_void_p),
    "jit_describe": (c_void_p, c_char_p, c_void_p),
    "jit_stat": (c_void_p, c_char_p, c_void_p),
    "jit_watch": (c_void_p, c_void_p),
    "module_function": (c_void_p, c_char_p, c_void_p),
    "module_address": (c_void_p, c_char_p, c_void_p),
    "module_signature": (c_void_p, c_char_p, c_void_p),
    "module_check_call": (c_void_p, c_char_p, c_char_p),
    "module_symbols": (c_void_p, c_void_p),
    "module_section": (c_void_p, c_char_p, c_void_p, c_void_p),
    "module_warning": (c_void_p, c_size_t, c_void_p),
    "module_report": (c_void_p, c_char_p, c_void_p),
    "module_optimize": (c_void_p, c_size_t, c_void_p),
    "module_optimize_all": (c_void_p,),
    "module_wait_for_optimizer": (c_void_p,),
    "module_run_constructors": (c_void_p,),
    "module_options_set_opt_level": (c_void_p, c_uint32),
    "module_options_set_passes": (c_void_p, c_char_p),
    "module_options_set_resolver": (c_void_p, c_void_p, c_void_p, c_void_p),
    "replaceable_function": (c_void_p, c_void_p),
    "replaceable_replace": (c_void_p, c_void_p, c_char_p, c_void_p),
    "options_set_cpu": (c_void_p, c_char_p),
    "options_set_features": (c_void_p, c_char_p),
    "options_set_opt_level": (c_void_p, c_uint32),
    "options_set_passes": (c_void_p, c_char_p),
    "options_set_slab_size": (c_void_p, c_size_t),
    "options_set_isolate_modules": (c_void_p, c_bool),
    "options_set_share_weak": (c_void_p, c_bool),
    "options_set_reserve_x18": (c_void_p, c_bool),
    "options_set_lazy": (c_void_p, c_bool),
    "options_set_baseline": (c_void_p, c_bool),
    "options_set_tiered": (c_void_p, c_bool),
    "options_set_tier_threshold": (c_void_p, c_uint32),
    "options_set_threads": (c_void_p, c_size_t),
    "options_set_vector_math": (c_void_p, c_bool),
    "options_set_fp_contract": (c_void_p, c_char_p),
    "options_set_cache_dir": (c_void_p, c_char_p),
    "options_set_cache_size": (c_void_p, c_uint64),
    "options_set_debug_info": (c_void_p, c_bool),
    "options_set_perf_map": (c_void_p, c_bool),
    "options_set_dump_dir": (c_void_p, c_char_p),
    "options_set_compile_process": (c_void_p, c_char_p),
    "options_set_time_limit": (c_void_p, c_double),
    "options_set_memory_limit": (c_void_p, c_uint64),
}
# The result, and then the parameters, of each function that cannot fail.
_INFALLIBLE: dict[str, tuple[type | None, ...]] = {
    "version": (c_char_p,),
    "buffer_data": (c_void_p, c_void_p),
    "buffer_size": (c_size_t, c_void_p),
    "error_kind": (c_uint32, c_void_p),
    "error_python_message": (c_char_p, c_void_p),
    "error_symbol": (c_char_p, c_void_p, c_size_t),
    "module_name": (c_char_p, c_void_p),
    "module_options_new": (c_void_p,),
    "options_new": (c_void_p,),
    "replaced_unload": (None, c_void_p),
    "symbol_name": (c_char_p, c_void_p),
    "symbol_address": (c_size_t, c_void_p),
    "symbol_size": (c_size_t, c_void_p),
    "symbol_module": (c_void_p, c_void_p),
    "symbols_count": (c_size_t, c_void_p),
    "symbols_get": (c_void_p, c_void_p, c_size_t),
    "serve_compile_process": (None, c_int, c_void_p),
    "watch_in_use": (c_bool, c_void_p),
    **{f"{kind}_free": (None, c_void_p) for kind in _HANDLES},
}


class Handle:
    """Owns one of the library's objects. What `keep` refers to outlives the handle."""

    def __init__(self, free: Callable[[c_void_p], None], address: int | None = None, keep: object = None):
        self._free, self._as_parameter_, self._keep = free, c_void_p(address), keep

    @property
    def out(self) -> object:
        """The argument through which a call fills in the handle."""
        return byref(self._as_parameter_)

    def __bool__(self) -> bool:
        return bool(self._as_parameter_)

    def take(self) -> c_void_p:
        """Gives up the object, for a call that frees it. The handle is then null."""
        taken, self._as_parameter_ = self._as_parameter_, c_void_p()
        return taken

    # `weakref.finalize` would also run at exit, and unload code that daemon threads are still in.
    def __del__(self) -> None:
        self._free(self._as_parameter_)


def _raise_if_error(address: int | None, *_: object) -> None:
    if address is None:
        return
    error = Handle(library.orcjit_error_free, address)
    message = library.orcjit_error_python_message(error).decode()
    symbols = (library.orcjit_error_symbol(error, index) for index in itertools.count())
    names = tuple(symbol.decode() for symbol in itertools.takewhile(lambda found: found is not None, symbols))
    raise Error(message, ErrorKind(library.orcjit_error_kind(error)), names)


def _declare() -> None:
    for name, (result, *parameters) in _INFALLIBLE.items():
        function: Any = getattr(library, f"orcjit_{name}")
        function.restype, function.argtypes = result, parameters
    for name, types in _FALLIBLE.items():
        function = getattr(library, f"orcjit_{name}")
        function.restype, function.argtypes, function.errcheck = c_void_p, types, _raise_if_error


_declare()


def _whole(string: bytes) -> bytes:
    if b"\0" in string:
        raise Error(f"{string!r} holds a NUL", ErrorKind.ARGUMENT)
    return string


def text(string: str) -> bytes:
    return _whole(str.encode(string))


def path(file: FilePath) -> bytes:
    return _whole(os.fsencode(file))


def content(source: Source) -> bytes:
    # The view refuses a number, which `bytes` alone would turn into that many zeros.
    return source.encode() if isinstance(source, str) else bytes(memoryview(source))


def unsigned(name: str, value: int, width: type[c_uint32 | c_uint64 | c_size_t]) -> int:
    """Refuses a number that does not fit in `width`, which ctypes would wrap."""
    if width(value).value != value:
        raise Error(f"`{name}` is out of range: {value}", ErrorKind.ARGUMENT)
    return value


def address_of(value: Any) -> int:
    """What a `Function`, a ctypes function, ctypes data or an `int` stands for, when a module links to it."""
    if isinstance(value, int):
        return unsigned("value", value, c_size_t)
    if isinstance(value, Function):
        return value.address
    if hasattr(value, "argtypes"):
        return c_void_p.from_address(ctypes.addressof(value)).value or 0
    return ctypes.addressof(value)


def bytes_of(buffer: Handle) -> bytes:
    return ctypes.string_at(library.orcjit_buffer_data(buffer), library.orcjit_buffer_size(buffer))


def describe(function: Callable[..., None], handle: Handle, key: str) -> str:
    value = c_char_p()
    function(handle, text(key), byref(value))
    return (value.value or b"").decode()
