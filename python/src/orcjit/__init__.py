"""A JIT for LLVM IR that is right on this host with no options.

>>> from ctypes import c_int
>>> module = Jit().add("define i32 @add(i32 %a, i32 %b) { %s = add i32 %a, %b  ret i32 %s }")
>>> module.function("add", c_int, c_int, c_int)(2, 3)
5
"""

from ._compiler import Compiler, Target
from ._error import Error, ErrorKind
from ._jit import Host, Jit, Module, Stats
from ._native import library as _library
from ._options import Options

__all__ = ["Compiler", "Error", "ErrorKind", "Host", "Jit", "Module", "Options", "Stats", "Target"]
__version__: str = _library.orcjit_version().decode()
