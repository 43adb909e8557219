"""Options."""

from collections.abc import Callable
from ctypes import c_size_t, c_uint32, c_uint64
from typing import Any, Literal, TypedDict

from . import _compile_process
from ._native import FilePath, Handle, library, path, text, unsigned


class Options(TypedDict, total=False):
    """The keyword arguments of `Jit` and `Compiler`."""

    cpu: str
    """LLVM's name for a CPU, in place of the host's."""
    features: str
    """Features to turn on or off on top of the CPU's, such as `"+avx2,-fma"`."""
    opt_level: int
    """From 0 to 3; 2 unless set."""
    passes: str
    """Replaces the IR passes, in the syntax of `opt -passes`. `""` runs none."""
    slab_size: int
    """How many bytes of modules one slab holds."""
    isolate_modules: bool
    """Keeps modules from linking to each other's symbols."""
    share_weak: bool
    """Makes a weak, linkonce or common definition give way to one that the module would import."""
    reserve_x18: bool
    """Keeps code off AArch64's x18 on Linux too."""
    lazy: bool
    """Compiles a function, and all that it can reach, when it is first looked up or linked to."""
    baseline: bool
    tiered: bool
    """Starts with quick code, and optimises the functions that turn out to be hot on a background thread."""
    tier_threshold: int
    """How many calls and loop iterations make a small function hot; 1,000 unless set."""
    threads: int
    """How many threads may compile one module; 1 unless set, and 0 means one for each core."""
    vector_math: bool
    """Lets loops over `exp`, `sin` and their kin call vector routines, whose last bits may differ."""
    fp_contract: Literal["off", "on", "fast"]
    """Whether a multiplication and an addition may fuse. With `"on"`, the default, the IR decides."""
    cache_dir: FilePath
    """Keeps compiled objects in this folder, which processes can share."""
    cache_size: int
    """How many bytes the cache may take."""
    debug_info: bool
    """Keeps the IR's debug info, and on Linux shows modules to gdb."""
    perf_map: bool
    """On Linux, lists functions in /tmp/perf-PID.map, so that perf can name them."""
    dump_dir: FilePath
    """Writes the optimised IR, the assembly and the object of each module to this folder."""
    compile_process: bool | FilePath
    """Compiles in a child process, so that a crash of LLVM becomes an `Error`.

    With `True` the child is a script of this package. A path names another, such as the `orcjit` command.
    """
    time_limit: float
    """Fails any one compile that takes more seconds than this. Needs `compile_process`."""
    memory_limit: int
    """Fails a compile during which the child has more bytes resident than this. Needs `compile_process`."""


_ARGUMENTS: dict[str, Callable[[Any], object]] = {
    "cpu": text,
    "features": text,
    "opt_level": lambda level: unsigned("opt_level", level, c_uint32),
    "passes": text,
    "slab_size": lambda size: unsigned("slab_size", size, c_size_t),
    "isolate_modules": bool,
    "share_weak": bool,
    "reserve_x18": bool,
    "lazy": bool,
    "baseline": bool,
    "tiered": bool,
    "tier_threshold": lambda count: unsigned("tier_threshold", count, c_uint32),
    "threads": lambda count: unsigned("threads", count, c_size_t),
    "vector_math": bool,
    "fp_contract": text,
    "cache_dir": path,
    "cache_size": lambda size: unsigned("cache_size", size, c_uint64),
    "debug_info": bool,
    "perf_map": bool,
    "dump_dir": path,
    "compile_process": lambda program: path(_compile_process.script() if program is True else program),
    "time_limit": float,
    "memory_limit": lambda size: unsigned("memory_limit", size, c_uint64),
}


def to_handle(options: Options) -> Handle:
    handle = Handle(library.orcjit_options_free, library.orcjit_options_new())
    for name, value in options.items():
        if name not in _ARGUMENTS:
            raise TypeError(f"there is no option {name!r}; the options are {', '.join(_ARGUMENTS)}")
        if name == "compile_process" and value is False:
            continue
        getattr(library, f"orcjit_options_set_{name}")(handle, _ARGUMENTS[name](value))
    return handle
