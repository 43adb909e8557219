"""Runs those of the named tests that a log has no outcome for, and appends a line of JSON for each."""

import faulthandler
import json
import os
import resource
import sys
import time
import unittest
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from numba.core import codegen, compiler_lock, registry

PREFIX = "numba.tests."
SECONDS_PER_TEST = 900
MEMORY = 8 << 30

spent: Counter[str] = Counter()


def measure() -> None:
    """Counts this thread's CPU time under Numba's compiler lock, and the part of that in the engine."""
    lock, library = type(compiler_lock.global_compiler_lock), codegen.JITCodeLibrary
    acquire, release, finalize = lock.acquire, lock.release, library._finalize_specific

    def timed_acquire(self: Any) -> None:
        acquire(self)
        spent["depth"] += 1
        if spent["depth"] == 1:
            spent["compile"] -= time.thread_time()

    def timed_release(self: Any) -> None:
        spent["depth"] -= 1
        if spent["depth"] == 0:
            spent["compile"] += time.thread_time()
        release(self)

    def timed_finalize(self: Any) -> None:
        start = time.thread_time()
        finalize(self)
        spent.update(engine=time.thread_time() - start, modules=1)

    lock.acquire, lock.release, library._finalize_specific = timed_acquire, timed_release, timed_finalize


def counters() -> dict[str, float]:
    times = os.times()
    own = {"cpu": time.process_time(), "children": times.children_user + times.children_system}
    return own | {key: spent[key] for key in ("compile", "engine", "modules")}


def cases(suite: Any) -> Iterator[unittest.TestCase]:
    for test in suite:
        yield from cases(test) if isinstance(test, unittest.TestSuite) else [test]


def select(names: list[str]) -> dict[str, unittest.TestCase]:
    loader, chosen = unittest.TestLoader(), {}
    for name, _, step in (name.partition("/") for name in names):
        tests = list(cases(loader.loadTestsFromName(PREFIX + name)))
        if loader.errors or not tests:
            sys.exit(f"error: {name} names no test\n{''.join(map(str, loader.errors))}")
        chosen |= {test.id().removeprefix(PREFIX): test for test in tests[:: int(step or 1)]}
    return chosen


class Recorder(unittest.TestResult):
    def __init__(self, log: Path):
        super().__init__()
        self.log = log

    def write(self, test: unittest.TestCase, **fields: object) -> None:
        with self.log.open("a") as file:
            print(json.dumps({"test": test.id().removeprefix(PREFIX), **fields}), file=file)

    def startTest(self, test: unittest.TestCase) -> None:
        super().startTest(test)
        self.report_problems()
        self.write(test, outcome="started")
        faulthandler.dump_traceback_later(SECONDS_PER_TEST, exit=True, file=sys.__stderr__)
        self.before = counters()

    def stopTest(self, test: unittest.TestCase) -> None:
        used = {key: value - self.before[key] for key, value in counters().items()}
        is_skipped = any(case is test for case, _ in self.skipped) or self.expectedFailures
        outcome = "failed" if not self.wasSuccessful() else "skipped" if is_skipped else "passed"
        mappings = Path("/proc/self/maps").read_text().count("\n")
        resident = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
        self.write(test, outcome=outcome, mappings=mappings, resident=resident, **used)
        self.report_problems()
        super().stopTest(test)

    def report_problems(self) -> None:
        for test, trace in self.errors + self.failures:
            print(f"== {test.id()}\n{trace}", file=sys.__stderr__, flush=True)
        for name in ("errors", "failures", "skipped", "expectedFailures", "unexpectedSuccesses"):
            getattr(self, name).clear()


def main() -> None:
    engine, log, names = sys.argv[1], Path(sys.argv[2]), sys.argv[3:]
    resource.setrlimit(resource.RLIMIT_DATA, (MEMORY, MEMORY))
    faulthandler.enable()
    found = type(registry.cpu_target.target_context.codegen()._engine._ee).__module__
    if found.startswith("orcjit") != (engine == "orcjit"):
        sys.exit(f"error: the engine should be {engine}, and is from {found}")
    measure()

    tests = select(names)
    log.with_suffix(".selected").write_text("\n".join(tests))
    done = {json.loads(line)["test"] for line in log.read_text().splitlines()}
    recorder = Recorder(log)
    unittest.TestSuite(test for name, test in tests.items() if name not in done).run(recorder)
    recorder.report_problems()


if __name__ == "__main__":
    main()
