"""Times a half-precision matmul on tinygrad's LLVM backend and on orcjit, in turns, by CPU time."""

import argparse
import os
import statistics
import time

from run import BACKENDS, llvm_tools


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--size", type=int, default=512)
    parser.add_argument("--rounds", type=int, default=21)
    parser.add_argument("--dtype", default="float16", choices=["float16", "float32"])
    parser.add_argument("--arch", default="", help="tinygrad's name for a CPU, such as x86_64,x86-64-v2")
    options = parser.parse_args()

    # tinygrad reads these as it is imported.
    os.environ.update(llvm_tools() | dict(os.environ), DEV="CPU", CACHELEVEL="0", PARALLEL="0")
    import numpy as np
    from tinygrad import Context, Tensor, TinyJit

    import orcjit.tinygrad

    orcjit.tinygrad.install()
    arrays = np.random.default_rng(0).uniform(-1, 1, (2, options.size, options.size)).astype(options.dtype)
    exact = arrays[0].astype(np.float64) @ arrays[1].astype(np.float64)
    inputs = [Tensor(array).realize() for array in arrays]
    products = {backend: TinyJit(lambda a, b: (a @ b).realize()) for backend in BACKENDS}
    times = {backend: [] for backend in BACKENDS}
    errors = {}
    # TinyJit compiles in its first two calls.
    for _ in range(2 + options.rounds):
        for backend, product in products.items():
            with Context(DEV=f"CPU:{backend}:{options.arch}"):
                start = time.process_time()
                result = product(*inputs)
                times[backend].append(1000 * (time.process_time() - start))
                errors[backend] = np.abs(result.numpy() - exact).max()
    for backend, (_, _, *steady) in times.items():
        spread = f"{min(steady):.1f} to {max(steady):.1f}"
        print(
            f"{backend}: {statistics.median(steady):.1f} ms ({spread}), largest error {errors[backend]:.2g}"
        )


if __name__ == "__main__":
    main()
