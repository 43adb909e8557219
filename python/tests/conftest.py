import os
import subprocess
from pathlib import Path

# tinygrad reads these as it is imported. The tests of its other renderers need clang.
_bindir = subprocess.check_output([Path(__file__).parents[2] / "llvm-config", "--bindir"], text=True).strip()
os.environ.setdefault("CC", f"{_bindir}/clang")
os.environ.update(DEV="CPU", CACHELEVEL="0", PARALLEL="0")
