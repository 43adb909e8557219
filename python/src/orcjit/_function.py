"""Makes a callable from an address and a signature.

The extension converts each argument into a 16-byte slot. A thunk, which is compiled once for each signature,
loads the slots and makes the call. So LLVM applies the calling convention, on every platform.
"""

import ctypes
import functools
import operator
import re
from _ctypes import CFuncPtr
from ctypes import c_char_p, c_void_p, c_wchar_p

from ._call import Function
from ._error import Error, ErrorKind
from ._native import Handle, library
from ._options import Options, to_handle
from ._signature import Signature, Value, split

_INTEGER = re.compile(r"i(\d+)")
# In a slot, each of these is a double. The value is the smallest magnitude that rounds to infinity.
_FLOATS = {
    "half": 2.0**16 - 2.0**4,
    "bfloat": 2.0**128 - 2.0**119,
    "float": 2.0**128 - 2.0**103,
    **dict.fromkeys(("double", "x86_fp80", "fp128"), float("inf")),
}
_WIDER_THAN_DOUBLE = ("x86_fp80", "fp128")
_CTYPES_POINTERS = (c_void_p, c_char_p, c_wchar_p, ctypes._Pointer, CFuncPtr, type(ctypes.byref(c_void_p())))

# What the extension needs of a parameter: its type, its least and greatest integers, and its limit as a float.
_Parameter = tuple[str, int, int, float]


def make(name: str, signature: str, address: int, owner: object) -> Function:
    """`owner` keeps the code at `address` loaded."""
    try:
        thunk, parameters, results, returns_struct = _plan(signature)
    except _UnsupportedError as unsupported:
        message = (
            f"`{name}` is defined as `{signature}`, and no Python value stands for `{unsupported}`\n"
            "  help: pass it through a `ptr`, or give ctypes types to `Module.function`"
        )
        raise Error(message, ErrorKind.SIGNATURE, (name,)) from None
    return Function(name, signature, address, owner, thunk, parameters, results, returns_struct, _pointee)


def _pointee(value: object) -> int | None:
    """The address that a value stands for, or `None` to pass its own memory. Arrays never come here.

    ctypes' pointers and NumPy's scalars are buffers too, but nobody who passes one means its own bytes.
    """
    if isinstance(value, Function):
        return value.address
    if isinstance(value, _CTYPES_POINTERS):
        return ctypes.cast(value, c_void_p).value or 0
    # Of NumPy's types, an array with no dimensions has a length method, and a scalar has none.
    if hasattr(value, "__len__") or not hasattr(value, "__float__"):
        return None
    if isinstance(value, bool):
        raise TypeError
    return operator.index(value)  # type: ignore[arg-type]


class _UnsupportedError(Exception):
    pass


@functools.cache
def _plan(text: str) -> tuple[int, list[_Parameter], list[str], bool]:
    """The thunk's address, the parameters, the kind of each result, and whether they are a struct."""
    signature = Signature.parse(text)
    result = signature.result
    returns_struct = result.type.startswith("{")
    if returns_struct:
        results = [Value(field.strip()) for field in split(result.type[1:-1])]
    else:
        results = [] if result.type == "void" else [result]
    parameters = [_parameter(parameter) for parameter in signature.parameters]
    kinds = [_result_kind(value) for value in results]
    return _link(_thunk(signature, results, returns_struct)), parameters, kinds, returns_struct


@functools.cache
def _thunk_jit() -> Handle:
    jit = Handle(library.orcjit_jit_free)
    library.orcjit_jit_new(to_handle(Options(opt_level=0, isolate_modules=True, slab_size=1 << 20)), jit.out)
    return jit


def _link(thunk: str) -> int:
    """The module's handle is never freed, since a function can be called as late as the interpreter's end."""
    ir, module, address = thunk.encode(), c_void_p(), c_void_p()
    library.orcjit_jit_add(_thunk_jit(), b"<a call from Python>", ir, len(ir), ctypes.byref(module))
    library.orcjit_module_address(module, b"thunk", ctypes.byref(address))
    return address.value or 0


def _bits(value: Value) -> int:
    """An integer's width, or 0 for a pointer or a floating-point type."""
    integer = _INTEGER.fullmatch(value.type)
    is_scalar = int(integer[1]) <= 128 if integer else value.type == "ptr" or value.type in _FLOATS
    if not is_scalar or {"byval", "inalloca", "swifterror"} & set(value.attributes):
        raise _UnsupportedError(value)
    return int(integer[1]) if integer else 0


def _parameter(value: Value) -> _Parameter:
    bits = _bits(value)
    if not bits:
        return value.type, 0, 0, _FLOATS.get(value.type, 0.0)
    # IR's integers have no sign, so both ranges fit unless an attribute says which is meant.
    least = 0 if "zeroext" in value.attributes or bits == 1 else -(1 << bits - 1)
    greatest = (1 << bits - 1) - 1 if "signext" in value.attributes and bits > 1 else (1 << bits) - 1
    return value.type, least, greatest, 0.0


def _result_kind(value: Value) -> str:
    bits = _bits(value)
    if not bits:
        return "unsigned" if value.type == "ptr" else "float"
    return "bool" if bits == 1 else "unsigned" if "zeroext" in value.attributes else "signed"


def _thunk(signature: Signature, results: list[Value], returns_struct: bool) -> str:
    """IR that calls `%function` with the values in `%slots`, and overwrites those with the results."""
    lines = [
        f"%slot{index} = getelementptr i128, ptr %slots, i64 {index}"
        for index in range(max(len(signature.parameters), len(results)))
    ]
    arguments = []
    for index, parameter in enumerate(signature.parameters):
        lines += _load(parameter, f"%slot{index}", f"%argument{index}")
        # Of `sret`, only the register that it chooses matters, and not its type.
        arguments.append(f"{str(parameter).replace('sret', 'sret(i8)')} %argument{index}")

    # The result's extension is left out, so that the thunk does not rely on it.
    call = f"call {signature.convention} {signature.result.type} %function({', '.join(arguments)})"
    lines.append(f"%result = {call}" if results else call)
    for index, result in enumerate(results):
        if returns_struct:
            lines.append(f"%result{index} = extractvalue {signature.result.type} %result, {index}")
        lines += _store(result, f"%result{index}" if returns_struct else "%result", f"%slot{index}")
    return "\n".join(("define void @thunk(ptr %function, ptr %slots) {", *lines, "ret void", "}"))


def _load(value: Value, slot: str, name: str) -> list[str]:
    if value.type in ("ptr", "double", "i128"):
        return [f"{name} = load {value.type}, ptr {slot}"]
    stored = "double" if value.type in _FLOATS else "i128"
    cast = "trunc" if stored == "i128" else "fpext" if value.type in _WIDER_THAN_DOUBLE else "fptrunc"
    return [
        f"{name}.slot = load {stored}, ptr {slot}",
        f"{name} = {cast} {stored} {name}.slot to {value.type}",
    ]


def _store(value: Value, name: str, slot: str) -> list[str]:
    if value.type in ("double", "i128"):
        return [f"store {value.type} {name}, ptr {slot}"]
    if value.type in _FLOATS:
        stored, cast = "double", "fptrunc" if value.type in _WIDER_THAN_DOUBLE else "fpext"
    elif value.type == "ptr":
        stored, cast = "i128", "ptrtoint"
    else:
        stored, cast = "i128", "sext" if _result_kind(value) == "signed" else "zext"
    return [
        f"{name}.slot = {cast} {value.type} {name} to {stored}",
        f"store {stored} {name}.slot, ptr {slot}",
    ]
