"""Uses each feature of Numba that depends on its engine, and checks the results. Prints what it checked."""

import ctypes
import math

import llvmlite.binding as llvm
import numba
import numpy as np
from numba import cfunc, guvectorize, njit, objmode, prange, types, vectorize
from numba.core.runtime import _nrt_python, rtsys


@njit
def fibonacci(n):
    return n if n < 2 else fibonacci(n - 1) + fibonacci(n - 2)


@njit
def is_even(n):
    return True if n == 0 else is_odd(n - 1)


@njit
def is_odd(n):
    if n == 0:
        return False
    return is_even(n - 1)


def check_recursion():
    assert fibonacci(20) == 6765
    assert [is_even(10), is_even(7), is_odd(7)] == [True, False, True]


def check_runtime():
    @njit
    def squares(n):
        if n < 0:
            raise ValueError("negative")
        return [i * i for i in range(n)]

    _nrt_python.memsys_enable_stats()
    assert squares(4) == [0, 1, 4, 9]
    stats = rtsys.get_allocation_stats()
    assert stats.alloc == stats.free > 0
    np.testing.assert_raises_regex(ValueError, "negative", squares, -1)


def check_parallel():
    @njit(parallel=True)
    def total(values):
        result = 0.0
        for i in prange(len(values)):
            result += values[i]
        return result

    assert total(np.arange(1000.0)) == 499500
    assert numba.threading_layer()


def check_ufuncs():
    @vectorize(["float64(float64, float64)"])
    def hypotenuse(a, b):
        return math.sqrt(a * a + b * b)

    @guvectorize(["void(int64[:], int64[:])"], "(n)->()")
    def last(row, out):
        out[0] = row[-1]

    assert hypotenuse(np.array([3.0, 5.0]), np.array([4.0, 12.0])).tolist() == [5, 13]
    assert last(np.arange(6).reshape(2, 3)).tolist() == [2, 5]


def check_objmode():
    @njit
    def digits(n):
        with objmode(count="int64"):
            count = len(format(n, "b"))
        return count

    # The caller has a copy of the callee, which must find the callee's environment.
    assert njit(lambda n: digits(n) + 1)(255) == 9


def check_cfunc_and_add_symbol():
    scale = types.ExternalFunction("features_scale", types.float64(types.float64))
    double = cfunc("float64(float64)")(lambda x: 2 * x)
    triple = ctypes.CFUNCTYPE(ctypes.c_double, ctypes.c_double)(lambda x: 3 * x)
    assert double.ctypes(4) == 8

    callers = []
    for address in (double.address, ctypes.cast(triple, ctypes.c_void_p).value):
        llvm.add_symbol("features_scale", address)
        callers.append(njit("float64(float64)")(lambda x: scale(x)))
    assert [caller(5) for caller in callers] == [10, 15]


if __name__ == "__main__":
    for name, check in list(globals().items()):
        if name.startswith("check_"):
            check()
            print(name.removeprefix("check_"), flush=True)
