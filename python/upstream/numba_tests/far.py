"""Compiles ever larger functions with Numba, takes address space between them, and checks every result.

A linker that maps code and data separately keeps filling the old pages with data, while larger code needs
new ones, gigabytes away. AArch64's `ADRP` reaches only 4 GiB. Prints a line of JSON if all was right.
"""

import argparse
import ctypes
import json
import math
import mmap
from collections.abc import Callable

import numba
import numpy as np
from numba.core.registry import cpu_target

GAP = 5 << 30
PROT_NONE = 0

libc = ctypes.CDLL(None)
libc.mmap.restype = ctypes.c_ssize_t
libc.mmap.argtypes = (ctypes.c_void_p, ctypes.c_size_t, *[ctypes.c_int] * 3, ctypes.c_long)
libc.munmap.argtypes = (ctypes.c_void_p, ctypes.c_size_t)


def take(size: int) -> int:
    address: int = libc.mmap(None, size, PROT_NONE, mmap.MAP_PRIVATE | mmap.MAP_ANONYMOUS, -1, 0)
    if address == -1:
        raise MemoryError(f"cannot take {size} bytes of address space")
    return address


def take_gap() -> None:
    """Linux maps downwards. The holes above the gap are filled too, so that the next mapping is beyond it."""
    gap, size = take(GAP), 1 << 30
    while size >= mmap.PAGESIZE:
        if (address := take(size)) < gap:
            libc.munmap(address, size)
            size //= 2


def source(statements: int) -> str:
    """A function with constants, an allocation, and calls of libm and of the function before it."""
    body = "".join(
        f"    x = math.sin(x) * {1 + step / 1024} + TABLE[{step % 7}]\n" for step in range(statements)
    )
    return f"def function(x):\n    x = previous(x)\n{body}    return np.full(3, x)[int(x > 1)]\n"


def define(statements: int, previous: Callable[[float], float]) -> Callable[[float], float]:
    scope = {"math": math, "np": np, "TABLE": np.arange(7) / 8, "previous": previous}
    exec(source(statements), scope)  # noqa: S102
    return scope["function"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--functions", type=int, default=6)
    parser.add_argument("--slab-size", type=int, help="on orcjit, so that modules too are far apart")
    options = parser.parse_args()
    engine = cpu_target.target_context.codegen()._engine._ee
    if options.slab_size:
        engine._options["slab_size"] = options.slab_size

    pairs, addresses = [(math.fabs, math.fabs)], []
    for number in range(options.functions):
        plain, compiled = (define(4 << number, previous) for previous in pairs[-1])
        compiled = numba.njit("float64(float64)")(compiled)
        pairs.append((plain, compiled))
        (result,) = compiled.overloads.values()
        addresses.append(result.library.get_pointer_to_function(result.fndesc.llvm_func_name))
        for expected, actual in pairs:
            if not math.isclose(expected(0.5), actual(0.5), rel_tol=1e-12):
                raise SystemExit(f"error: {actual(0.5)} is not {expected(0.5)}, after function {number}")
        take_gap()

    summary = {"engine": type(engine).__module__.partition(".")[0], "functions": len(addresses)}
    print(json.dumps(summary | {"span_gib": (max(addresses) - min(addresses)) >> 30}))


if __name__ == "__main__":
    main()
