"""The installed `orcjit` command. scripts/wheel-check.py also runs these, on a machine with no toolchain."""

import json
import os
import signal
import subprocess
import sys
import sysconfig
from importlib import metadata
from pathlib import Path

import pytest

import orcjit

SCRIPTS = Path(sysconfig.get_path("scripts"))
CORPUS = sorted((Path(__file__).parents[2] / "tests/corpus").glob("*.ll"))

unix = pytest.mark.skipif(sys.platform == "win32", reason="Windows has no such signals")
linux = pytest.mark.skipif(sys.platform != "linux", reason="this uses /proc, or Linux's C++ runtime")


@pytest.fixture(params=["script", "module"])
def command(request):
    return [SCRIPTS / "orcjit"] if request.param == "script" else [sys.executable, "-m", "orcjit"]


def call(*arguments, ir="", **options):
    return subprocess.run(
        arguments, input=ir.encode(), capture_output=True, timeout=300, check=False, **options
    )


def run(ir, *arguments, **options):
    return call(SCRIPTS / "orcjit", "run", "-", *arguments, ir=ir, **options)


def lines(result):
    assert result.returncode == 0, result.stderr
    return result.stdout.splitlines()


def prints_each(vector, declarations=""):
    """A program that prints the strings of the null-terminated array `%all`, which `vector` defines."""
    return f"""
    declare i32 @puts(ptr)  {declarations}
    define i32 @main(i32 %argc, ptr %argv) {{
    entry:
      {vector}
      br label %test
    test:
      %at = phi ptr [%all, %entry], [%next, %print]
      %string = load ptr, ptr %at
      %end = icmp eq ptr %string, null
      br i1 %end, label %done, label %print
    print:
      call i32 @puts(ptr %string)
      %next = getelementptr ptr, ptr %at, i64 1
      br label %test
    done:
      ret i32 0
    }}"""


def test_the_version_is_the_packages(command):
    assert lines(call(*command, "--version")) == [f"orcjit {metadata.version('orcjit')}".encode()]


def test_exit_statuses(command):
    assert call(*command, "run", "-", ir="define i32 @main() { ret i32 42 }").returncode == 42
    failed, misused = call(*command, "run", "no-such-file.ll"), call(*command, "fly")
    assert (failed.returncode, misused.returncode) == (1, 2)
    assert failed.stderr.startswith(b"error: ") and b"no-such-file.ll" in failed.stderr
    assert b"Usage: orcjit" in misused.stderr


def test_host_check_and_emit():
    assert json.loads(call(SCRIPTS / "orcjit", "host", "--json").stdout)["triple"] == orcjit.Jit().host.triple
    ir = "define i32 @answer() { ret i32 42 }"
    assert lines(call(SCRIPTS / "orcjit", "check", "-", ir=ir)) == []
    assert b"answer:" in call(SCRIPTS / "orcjit", "emit", "--asm", "-", ir=ir).stdout


def test_selftest():
    assert sum(b"| ok: " in line for line in lines(call(SCRIPTS / "orcjit", "selftest"))) == 5


@linux
def test_the_corpus():
    assert CORPUS
    for program in CORPUS:
        printed = lines(call(SCRIPTS / "orcjit", "run", program))
        assert printed == program.with_suffix(".expected").read_bytes().splitlines(), program


def test_a_compile_process():
    ir = "define i32 @main() { ret i32 42 }"
    assert run(ir, "--compile-process").returncode == 42
    for program in (True, SCRIPTS / "orcjit", SCRIPTS / "orcjit-compile-process"):
        assert orcjit.Jit(compile_process=program).add(ir).address("main")
    by_hand = call(SCRIPTS / "orcjit-compile-process", "host")
    assert by_hand.returncode == 1 and b"must be started by a JIT" in by_hand.stderr


def test_arguments_arrive_unchanged(command):
    arguments = [b"", b"two words", b"--help", b'"'] + [b"\xff"] * (sys.platform == "linux")
    ir = prints_each("%all = getelementptr ptr, ptr %argv, i64 0")
    assert lines(call(*command, "run", "-", "--", *map(os.fsdecode, arguments), ir=ir)) == [b"-", *arguments]


@linux
def test_the_environment_arrives_unchanged():
    ir = prints_each("%all = load ptr, ptr @environ", "@environ = external global ptr")
    environment = {b"LANG": b"C", b"ODD": b"\xff=x", b"EMPTY": b""}
    assert lines(run(ir, env=environment)) == [b"LANG=C", b"ODD=\xff=x", b"EMPTY="]
    control = call(sys.executable, "-c", "import os; os.execv('/usr/bin/env', ['env'])", env=environment)
    assert any(line.startswith(b"LC_CTYPE=") for line in lines(control))


def raises(number):
    return f"declare i32 @raise(i32)  define i32 @main() {{ call i32 @raise(i32 {number})  ret i32 7 }}"


@unix
@pytest.mark.parametrize("name", ["SIGPIPE", "SIGXFSZ", "SIGINT"])
def test_a_signal_that_python_takes_over_ends_the_program(name, tmp_path):
    number = getattr(signal, name)
    usual = {"cwd": tmp_path, "preexec_fn": lambda: signal.signal(number, signal.SIG_DFL)}
    assert run(raises(number), **usual).returncode == -number
    survives = f"import signal\ntry: signal.raise_signal({number})\nfinally: print('alive', flush=True)"
    assert call(sys.executable, "-c", survives, **usual).stdout == b"alive\n"


@unix
def test_an_ignored_interrupt_stays_ignored():
    result = run(raises(signal.SIGINT), preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_IGN))
    assert result.returncode == 7


@unix
def test_the_program_has_the_process_to_itself():
    ir = """
    @format = constant [6 x i8] c"%d %d\\00"
    declare i32 @getppid()  declare i32 @printf(ptr, ...)  declare extern_weak void @Py_Initialize()
    define i32 @main() {
      %parent = call i32 @getppid()
      %found = icmp ne ptr @Py_Initialize, null
      %python = zext i1 %found to i32
      call i32 (ptr, ...) @printf(ptr @format, i32 %parent, i32 %python)
      ret i32 0
    }"""
    assert lines(run(ir)) == [b"%d 0" % os.getpid()]


def test_exit_handlers_run_before_the_report():
    ir = """
    @first = constant [6 x i8] c"first\\00"  @last = constant [5 x i8] c"last\\00"
    declare i32 @puts(ptr)  declare i32 @atexit(ptr)
    define void @early() { call i32 @puts(ptr @last)  ret void }
    define void @late() { call i32 @puts(ptr @first)  ret void }
    define i32 @main() { call i32 @atexit(ptr @early)  call i32 @atexit(ptr @late)  ret i32 0 }"""
    command = [SCRIPTS / "orcjit", "run", "--stats", "-"]
    *printed, report = subprocess.check_output(command, input=ir.encode(), stderr=subprocess.STDOUT).split()
    assert printed == [b"first", b"last"]
    assert json.loads(report)["size"] > 0


@linux
def test_the_main_thread_may_end_first():
    ir = (
        "declare void @pthread_exit(ptr)  define i32 @main() { call void @pthread_exit(ptr null)  ret i32 1 }"
    )
    assert run(ir).returncode == 0


@linux
def test_cpp_finds_the_systems_library_and_unwinder():
    # Catches what libstdc++'s own `std::__throw_out_of_range` throws, as a `std::exception`.
    ir = """
    @text = constant [7 x i8] c"thrown\\00"  @_ZTISt9exception = external constant ptr
    declare void @_ZSt20__throw_out_of_rangePKc(ptr)  declare i32 @__gxx_personality_v0(...)
    declare ptr @__cxa_begin_catch(ptr)  declare void @__cxa_end_catch()
    define i32 @main() personality ptr @__gxx_personality_v0 {
      invoke void @_ZSt20__throw_out_of_rangePKc(ptr @text) to label %returned unwind label %caught
    returned:
      ret i32 1
    caught:
      %pad = landingpad { ptr, i32 } catch ptr @_ZTISt9exception
      %exception = extractvalue { ptr, i32 } %pad, 0
      call ptr @__cxa_begin_catch(ptr %exception)
      call void @__cxa_end_catch()
      ret i32 42
    }"""
    assert run(ir).returncode == 42
    # A new interpreter has loaded no C++ library but through orcjit.
    script = """if True:
        import ctypes, sys, orcjit
        sys.exit(orcjit.Jit().add(sys.stdin.read()).function("main", ctypes.c_int)())"""
    assert call(sys.executable, "-c", script, ir=ir).returncode == 42
