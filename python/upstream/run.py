"""Runs tinygrad's own tests on its LLVM backend and on orcjit, and compares the outcomes.

Fails if a test passes on tinygrad's backend and not on orcjit, or fails on orcjit alone.
"""

import argparse
import os
import subprocess
import sys
import tarfile
from collections import Counter
from pathlib import Path
from xml.etree import ElementTree

HERE = Path(__file__).resolve().parent
ROOT = HERE.parent.parent
ARCHIVES = {
    "0.12.0": "299cd53d9452b8689b36c7026c866b73d1e4a862ec53a8ea5bc2a412358c1bbf",
    "0.14.0": "437be6bb7481ec26e332e4f4342f6ea09e41258e62c5c09f4a9ed7aeb7829a07",
}
# The newest release that holds each file.
SUITES = {"tiny": "0.14.0", "dtype": "0.12.0", "dtype_alu": "0.12.0", "ops": "0.12.0"}
BACKENDS = ("LLVM", "ORCJIT")
# tinygrad's own backend skips these for want of half, but has the same fault. They count as failed.
SHARED_FAULTS = {
    "test_dtype_alu.TestDTypeALU.test_float16_unary",  # tinygrad makes inf of sqrt(-inf).
}


def fetch(suite: str, work: Path) -> Path:
    version = SUITES[suite]
    archive = work / f"tinygrad-{version}.tar.gz"
    if not archive.exists():
        pin = work / "requirements.txt"
        pin.write_text(f"tinygrad=={version} --hash=sha256:{ARCHIVES[version]}\n")
        download = [sys.executable, "-m", "pip", "download", "-q", "--no-deps", "--no-binary=tinygrad"]
        subprocess.run([*download, "-r", pin, "-d", work], check=True)
    with tarfile.open(archive) as files:
        content = files.extractfile(f"tinygrad-{version}/test/test_{suite}.py")
        assert content is not None
        path = work / f"test_{suite}.py"
        path.write_bytes(content.read())
    return path


def llvm_tools() -> dict[str, str]:
    """tinygrad needs clang on any backend, and the shared LLVM on its own."""
    prefix = Path(subprocess.check_output([ROOT / "llvm-config", "--prefix"], text=True).strip())
    return {"CC": str(prefix / "bin/clang"), "LLVM_PATH": str(prefix / "lib/libLLVM.so")}


def run(suite: str, device: str, report: Path, selection: str) -> None:
    report.unlink(missing_ok=True)
    tests = fetch(suite, report.parent)
    settings = {
        "DEV": device,
        "CACHELEVEL": "0",
        "PARALLEL": "0",
        "DERANDOMIZE_CI": "1",
        "PYTHONPATH": str(HERE),
    }
    command = [sys.executable, "-m", "pytest", "-q", "--tb=short", "--config-file", os.devnull]
    command += ["--rootdir", ".", "--hypothesis-seed=0", f"--junitxml={report}", "-k", selection, tests.name]
    command += ["-p", "backend", *(["-p", "bridge"] if SUITES[suite] == "0.12.0" else [])]
    with report.with_suffix(".log").open("w") as log:
        environment = llvm_tools() | dict(os.environ) | settings
        status = subprocess.run(
            command, cwd=report.parent, env=environment, stdout=log, stderr=log, check=False
        ).returncode
    # 1 means that the run was whole, and some tests failed.
    if status not in (0, 1) or not report.exists():
        sys.exit(f"error: pytest ended with status {status} on {device}; see {log.name}")


def outcomes(report: Path) -> dict[str, str]:
    found = {}
    for case in ElementTree.parse(report).iter("testcase"):
        tags = {child.tag for child in case}
        outcome = "failed" if tags & {"failure", "error"} else "skipped" if "skipped" in tags else "passed"
        found[f"{case.get('classname')}.{case.get('name')}"] = outcome
    return found


def regressions(stock: dict[str, str], ours: dict[str, str]) -> list[str]:
    pairs = {name: (stock.get(name, "absent"), ours.get(name, "absent")) for name in stock | ours}
    return [
        f"{name}: {before} on LLVM, {after} on ORCJIT"
        for name, (before, after) in pairs.items()
        if before != after and (before == "passed" or (after == "failed" and name not in SHARED_FAULTS))
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("suites", nargs="+", choices=SUITES)
    parser.add_argument("-k", default="", metavar="EXPRESSION", help="selects tests, as in pytest")
    parser.add_argument("--arch", default="", help="tinygrad's name for a CPU, such as x86_64,x86-64-v2")
    parser.add_argument(
        "--only", choices=BACKENDS, help="runs one backend, and reads the other's last report"
    )
    parser.add_argument(
        "--work", type=Path, default=ROOT / "target/tinygrad", help="for downloads and reports"
    )
    options = parser.parse_args()
    options.work.mkdir(parents=True, exist_ok=True)

    worse = []
    for suite in options.suites:
        results = []
        for backend in BACKENDS:
            report = options.work.resolve() / f"{suite}-{backend}-{options.arch or 'host'}.xml"
            if options.only in (None, backend):
                run(suite, f"CPU:{backend}:{options.arch}", report, options.k)
            if report.exists():
                results.append(outcomes(report))
                counts = Counter(results[-1].values())
                summary = ", ".join(f"{counts[kind]} {kind}" for kind in ("passed", "failed", "skipped"))
                print(f"{suite} on {backend}: {summary}", flush=True)
                if not counts["passed"]:
                    sys.exit(f"error: nothing passed; see {report.with_suffix('.log')}")
        if len(results) == len(BACKENDS):
            worse += regressions(*results)
    if worse:
        sys.exit("\n".join(worse))


if __name__ == "__main__":
    main()
