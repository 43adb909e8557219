"""Times the code that each engine generates for a few kernels: the least CPU time of several rounds.

Each engine has a process, and the two take turns.
"""

import math
import multiprocessing
import time
from concurrent.futures import ProcessPoolExecutor
from functools import cache

import numba
import numpy as np

import orcjit.numba

ROUNDS = 41


@numba.njit
def mandelbrot(size):
    inside = 0
    for row in range(size):
        for column in range(size):
            c, z = complex(3 * column / size - 2, 2 * row / size - 1), 0j
            for _ in range(100):
                z = z * z + c
            inside += z.real * z.real + z.imag * z.imag < 4
    return inside


@numba.njit
def vector_loop(count):
    values = np.ones(2048, np.float32)
    for _ in range(count):
        for index in range(len(values)):
            values[index] = values[index] * np.float32(0.5) + np.float32(1)
    return values[0]


@numba.njit
def libm_calls(count):
    total = 0.0
    for index in range(count):
        total += math.exp(math.sin(index))
    return total


@numba.njit
def recursion(n):
    return n if n < 2 else recursion(n - 1) + recursion(n - 2)


@numba.njit
def allocations(count):
    total = 0.0
    for index in range(count):
        total += np.full(index % 8 + 1, 1.0).sum()
    return total


@numba.njit
def dictionary(count):
    counts = {0: 0}
    for index in range(count):
        counts[index % 1000] = counts.get(index % 1000, 0) + 1
    return counts[0]


SIZES = {
    "mandelbrot": 300,
    "vector_loop": 200_000,
    "libm_calls": 1_000_000,
    "recursion": 33,
    "allocations": 500_000,
    "dictionary": 500_000,
}


@cache
def result(name: str) -> float:
    return float(globals()[name](SIZES[name]))


def seconds(name: str) -> float:
    start = time.thread_time()
    globals()[name](SIZES[name])
    return time.thread_time() - start


def main() -> None:
    context = multiprocessing.get_context("spawn")
    with (
        ProcessPoolExecutor(1, context) as stock,
        ProcessPoolExecutor(1, context, initializer=orcjit.numba.install) as ours,
    ):
        print("| Kernel | MCJIT, ms | orcjit, ms | Ratio |\n|---|---|---|---|")
        for name in SIZES:
            if len(answers := {pool.submit(result, name).result() for pool in (stock, ours)}) > 1:
                raise SystemExit(f"error: the engines disagree on {name}: {answers}")
            rounds = [[pool.submit(seconds, name).result() for pool in (stock, ours)] for _ in range(ROUNDS)]
            before, after = (1000 * min(times) for times in zip(*rounds, strict=True))
            print(f"| `{name}` | {before:.1f} | {after:.1f} | {after / before:.2f} |", flush=True)


if __name__ == "__main__":
    main()
