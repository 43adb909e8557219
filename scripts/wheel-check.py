"""Installs a wheel in a new environment, and uses it as the manual says, with no toolchain on PATH."""

import argparse
import os
import re
import subprocess
import sys
import tempfile
import venv
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
PAGES = ("python/README.md", "docs/python.md", "docs/numba.md")

NUMBA_PROGRAM = """
import numba, numpy as np, orcjit.numba

@numba.njit(parallel=True)
def squares(values):
    total = 0.0
    for i in numba.prange(values.size):
        total += values[i] ** 2
    return total

before = orcjit.numba.jit().stats().modules
assert squares(np.arange(1000.0)) == 332833500
assert orcjit.numba.jit().stats().modules > before
"""
TINYGRAD_PROGRAM = """
import orcjit.tinygrad
from tinygrad import Tensor

matrix = Tensor([[1.0, 2.0], [3.0, 4.0]])
assert (matrix.half() @ matrix.half()).float().tolist() == [[7, 10], [15, 22]]
assert orcjit.tinygrad.jit().stats().modules > 0
"""


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("wheel", type=Path)
    wheel = parser.parse_args().wheel.resolve()

    with tempfile.TemporaryDirectory() as folder:
        scratch = Path(folder)
        venv.create(scratch / "venv", with_pip=True)
        scripts = scratch / "venv" / ("Scripts" if sys.platform == "win32" else "bin")
        environment = {**os.environ, "DEV": "CPU", "CACHELEVEL": "0", "PATH": str(scripts)}
        environment.pop("CC", None)

        def python(what: str, *arguments: str | Path) -> None:
            print(f"== {what}", flush=True)
            if subprocess.call([scripts / "python", *arguments], cwd=scratch, env=environment):
                sys.exit(f"error: failed at {what}")

        def program(what: str, source: str, *runner: str) -> None:
            (scratch / "program.py").write_text(source, "utf-8")
            python(what, *runner, "program.py")

        python(wheel.name, "-m", "pip", "install", "-q", f"{wheel}[numba,tinygrad]", "pytest")
        tests = ROOT / "python/tests/test_command.py"
        python("the command", "-m", "pytest", "-q", "--noconftest", "-p", "no:cacheprovider", tests)
        for page in PAGES:
            examples = re.findall(
                r"^```python\n(.*?)^```$", (ROOT / page).read_text("utf-8"), re.MULTILINE | re.DOTALL
            )
            if not examples:
                sys.exit(f"error: {page} has no examples")
            # An example may build on those above it.
            program(f"{page}, {len(examples)} examples", "\n".join(examples))
        program("Numba", NUMBA_PROGRAM, "-m", "orcjit.numba")
        program("tinygrad", TINYGRAD_PROGRAM, "-m", "orcjit.tinygrad")
    print("== passed")


if __name__ == "__main__":
    main()
