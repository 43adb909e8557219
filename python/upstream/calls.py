"""Times a call that does next to nothing: through `module["name"]`, through ctypes, and as Numba makes it."""

import statistics
import time
import timeit
from ctypes import c_int64, c_void_p

import numba
import numpy as np

import orcjit

IR = """
define void @arrays(ptr %a, ptr %b, ptr %out) {
  %x = load double, ptr %a  %y = load double, ptr %b  %sum = fadd double %x, %y
  store double %sum, ptr %out  ret void
}
define i64 @integers(i64 %a, i64 %b) { %sum = add i64 %a, %b  ret i64 %sum }
"""
ROUNDS, CALLS = 41, 20_000


@numba.njit
def arrays(a: np.ndarray, b: np.ndarray, out: np.ndarray) -> None:
    out[0] = a[0] + b[0]


@numba.njit
def integers(a: int, b: int) -> int:
    return a + b


def main() -> None:
    module = orcjit.Jit().add(IR)
    names = {name: np.ones(8) for name in ("a", "b", "out")}
    rows = {
        "Three arrays": [
            (arrays, "f(a, b, out)"),
            (module["arrays"], "f(a, b, out)"),
            (
                module.function("arrays", None, *[c_void_p] * 3),
                "f(a.ctypes.data, b.ctypes.data, out.ctypes.data)",
            ),
        ],
        "Two integers": [
            (function, "f(2, 3)")
            for function in (integers, module["integers"], module.function("integers", *[c_int64] * 3))
        ],
    }
    print('| Call | Numba | `module["name"]` | `module.function` |\n|---|---|---|---|')
    for row, contenders in rows.items():
        timers = [
            timeit.Timer(call, timer=time.thread_time, globals={"f": f, **names}) for f, call in contenders
        ]
        # The contenders take turns, so that a change in the machine's speed reaches them all.
        rounds = [[timer.timeit(CALLS) / CALLS for timer in timers] for _ in range(ROUNDS)]
        theirs, *ours = map(statistics.median, zip(*rounds, strict=True))
        print(f"| {row} | {theirs * 1e9:.0f} ns |", *(f"{seconds / theirs:.2f}× |" for seconds in ours))  # noqa: RUF001


if __name__ == "__main__":
    main()
