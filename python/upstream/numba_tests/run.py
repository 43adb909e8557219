"""Runs Numba's own tests on MCJIT and on orcjit, and compares outcomes and CPU time. Linux only.

Fails if a test passes on MCJIT and not on orcjit. A run that was interrupted goes on with --resume.
"""

import argparse
import json
import os
import subprocess
import sys
from collections import Counter
from pathlib import Path
from typing import Any

from selection import FULL, INSPECTING, QUICK

HERE = Path(__file__).resolve().parent
ENGINES = ("MCJIT", "orcjit")
# How many tests of each suite must pass on both engines, so that skipping cannot pass for success.
SUITES = {"quick": (QUICK, 25), "full": (FULL, 1000)}

Records = dict[str, dict[str, Any]]


def read(log: Path) -> Records:
    return {record["test"]: record for record in map(json.loads, log.read_text().splitlines())}


def write(log: Path, records: Records) -> None:
    log.write_text("".join(json.dumps(record) + "\n" for record in records.values()))


def run(engine: str, names: list[str], log: Path) -> None:
    paths = [str(HERE / "site")] if engine == "orcjit" else []
    paths += [os.path.abspath(path) for path in os.environ.get("PYTHONPATH", "").split(os.pathsep) if path]
    # Numba skips the tests of parallel loops unless it believes that they have a process of their own.
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(paths), "SUBPROC_TEST": "1"}
    # Numba's tests of CPU settings and caches expect the defaults.
    environment = {name: value for name, value in environment.items() if not name.startswith("NUMBA_")}
    command = [sys.executable, str(HERE / "worker.py"), engine, str(log), *names]
    with log.with_suffix(".log").open("a") as output:
        while status := subprocess.call(
            command, cwd=log.parent, env=environment, stdin=subprocess.DEVNULL, stdout=output, stderr=output
        ):
            records = read(log)
            crashed = [record for record in records.values() if record["outcome"] == "started"]
            if not crashed:
                sys.exit(f"error: {engine} ended with status {status} outside any test; see {output.name}")
            crashed[0]["outcome"] = "crashed"
            write(log, records)


def results(log: Path) -> Records:
    """A test that never started, as when its class could not be set up, is absent."""
    records = read(log)
    selected = log.with_suffix(".selected").read_text().splitlines()
    return {name: records.get(name, {"outcome": "absent"}) for name in selected}


def report(stock: Records, ours: Records, shared: list[str]) -> None:
    def row(title: str, values: list[float], digits: int = 0) -> None:
        ratio = f"{values[1] / values[0]:.2f}" if values[0] else ""
        print(f"| {title} | {values[0]:,.{digits}f} | {values[1]:,.{digits}f} | {ratio} |")

    def totals(key: str) -> list[float]:
        return [sum(records[name][key] for name in shared) for records in (stock, ours)]

    def peaks(key: str) -> list[float]:
        return [max(records[name][key] for name in shared) for records in (stock, ours)]

    print("| | MCJIT | orcjit | Ratio |\n|---|---|---|---|")
    counts = [Counter(record["outcome"] for record in records.values()) for records in (stock, ours)]
    for outcome in counts[0] | counts[1]:
        print(f"| Tests {outcome} | {counts[0][outcome]:,} | {counts[1][outcome]:,} | |")
    row("Modules", totals("modules"))
    row("Compile time, s", totals("compile"), 1)
    row("Of that, generating code and linking, s", totals("engine"), 1)
    row("Run time of the tests, s", [a - b for a, b in zip(totals("cpu"), totals("compile"), strict=True)], 1)
    row("Child processes, s", totals("children"), 1)
    row("Most mappings", peaks("mappings"))
    row("Most resident memory, MiB", [size / 1024 for size in peaks("resident")])


def compare(stock: Records, ours: Records, least: int) -> list[str]:
    passing = [name for name, record in stock.items() if record["outcome"] == "passed"]
    outcomes = {name: ours.get(name, {"outcome": "absent"})["outcome"] for name in passing}
    shared = [name for name in passing if outcomes[name] == "passed"]
    if shared:
        report(stock, ours, shared)
    problems = [
        f"{name}: passed on MCJIT, {outcome} on orcjit"
        for name, outcome in outcomes.items()
        if outcome != "passed" and not (name in INSPECTING and outcome == "failed")
    ]
    return problems + [f"only {len(shared)} tests passed on both engines"] * (len(shared) < least)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tests", nargs="+", help="`quick`, `full`, or names such as test_nrt.TestNRTIssue")
    parser.add_argument("--resume", action="store_true", help="keeps the outcomes of the last run")
    parser.add_argument("--retry", action="store_true", help="as --resume, but keeps only passes and skips")
    parser.add_argument("--only", choices=ENGINES, help="runs one engine, and reads the other's last run")
    parser.add_argument("--work", type=Path, default=HERE.parents[2] / "target/numba", help="for logs")
    options = parser.parse_args()
    suite = options.tests[0] if len(options.tests) == 1 and options.tests[0] in SUITES else "named"
    names, least = SUITES.get(suite, (" ".join(options.tests), 1))
    options.work.mkdir(parents=True, exist_ok=True)

    logs = [options.work.resolve() / f"{suite}-{engine}.jsonl" for engine in ENGINES]
    for engine, log in zip(ENGINES, logs, strict=True):
        if options.only not in (None, engine):
            continue
        if log.exists() and (options.resume or options.retry):
            kept = ("passed", "skipped") if options.retry else ("passed", "skipped", "failed", "crashed")
            write(log, {name: record for name, record in read(log).items() if record["outcome"] in kept})
        else:
            write(log, {})
            log.with_suffix(".log").unlink(missing_ok=True)
        run(engine, names.split(), log)

    if not all(log.exists() for log in logs):
        sys.exit("nothing to compare: the other engine has not run")
    stock, ours = map(results, logs)
    if problems := compare(stock, ours, least):
        sys.exit("\n".join([*problems, f"see {logs[1].with_suffix('.log')}"]))


if __name__ == "__main__":
    main()
