"""Makes a ctypes function, and refuses types for it that could only give garbage."""

import ctypes
from _ctypes import CFuncPtr
from typing import Any

from ._error import Error, ErrorKind
from ._native import Handle, library, text
from ._signature import Signature, Value


def make(
    module: Handle,
    name: str,
    defined: str | None,
    address: int,
    result: type | None,
    parameters: tuple[type, ...],
) -> Any:
    """`defined` is the signature in the IR. An object has none."""
    prototype = ctypes.CFUNCTYPE(result, *parameters)
    if defined is None:
        return prototype(address)
    needed = [parameter for parameter in Signature.parse(defined).parameters if parameter.type != "..."]
    # With no parameter types, ctypes takes them from each call's arguments. Those can only be counted.
    given = (
        [_in_ir(parameter) for parameter in parameters] if parameters else list(map(_same_register, needed))
    )
    returned = "void" if result is None else _in_ir(result)
    if returned and all(given):
        library.orcjit_module_check_call(module, text(name), text(f"{returned} ({', '.join(given)})"))
    if parameters or not needed:
        return prototype(address)

    class Counted(prototype):  # type: ignore[misc, valid-type]
        _argtypes_, _restype_, _flags_ = (), result, prototype._flags_

        def __call__(self, *arguments: object) -> Any:
            # One struct may fill several parameters.
            if len(arguments) < len(needed) and not any(isinstance(a, _AGGREGATES) for a in arguments):
                message = f"`{name}` needs the arguments of `{defined}`, but was called with {len(arguments)} of them"
                raise Error(message, ErrorKind.SIGNATURE, (name,))
            return super().__call__(*arguments)

    return Counted(address)


_AGGREGATES = (ctypes.Structure, ctypes.Union)
_POINTERS = (ctypes._Pointer, ctypes.Array, CFuncPtr)
_INTEGERS = {1: "i8", 2: "i16", 4: "i32", 8: "i64"}


def _in_ir(ctype: Any) -> str:
    """The type in a signature, or `""` where the ABI decides, as for a struct or a `long double`."""
    if isinstance(ctype, type) and issubclass(ctype, _POINTERS):
        return "ptr"
    match getattr(ctype, "_type_", None):
        case "P" | "z" | "Z" | "O":
            return "ptr"
        case "f":
            return "float"
        case "d":
            return "double"
        case "?" | "c" | "u" | "b" | "B" | "h" | "H" | "i" | "I" | "l" | "L" | "q" | "Q" as code:
            size = ctypes.sizeof(ctype)
            extension = "" if size >= 4 else " signext" if code in "bh" else " zeroext"
            return _INTEGERS[size] + extension
    return ""


def _same_register(parameter: Value) -> str:
    return parameter.type if parameter.type in ("ptr", "float", "double", "i32") else "i64"
