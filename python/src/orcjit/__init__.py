"""A JIT for LLVM IR that is right on this host with no options.

>>> module = Jit().add("define i32 @add(i32 %a, i32 %b) { %s = add i32 %a, %b  ret i32 %s }")
>>> module["add"](2, 3)
5
"""

from ._call import Function
from ._compiler import Compiler, Target
from ._error import Error, ErrorKind
from ._jit import Host, Jit, Stats
from ._module import Module, Report, Symbol
from ._module_options import ModuleOptions
from ._native import library as _library
from ._options import Options
from ._replaceable import Replaceable, Replaced

__all__ = [
    "Compiler",
    "Error",
    "ErrorKind",
    "Function",
    "Host",
    "Jit",
    "Module",
    "ModuleOptions",
    "Options",
    "Replaceable",
    "Replaced",
    "Report",
    "Stats",
    "Symbol",
    "Target",
]
__version__: str = _library.orcjit_version().decode()
