"""The package, and through it the C ABI."""

import ctypes
import doctest
import gc
import mmap
import pickle
import re
import subprocess
import sys
import threading
import time
import weakref
from concurrent.futures import ThreadPoolExecutor
from ctypes import CFUNCTYPE, c_double, c_int
from importlib import metadata
from pathlib import Path

import pytest

import orcjit
from orcjit import Compiler, Error, ErrorKind, Jit

ROOT = Path(__file__).parents[2]
ONE = "define i32 @one() { ret i32 1 }"
CALLS_HOST = "declare i32 @host(i32)  define i32 @f() { %r = call i32 @host(i32 20)  ret i32 %r }"
STARTS_AND_ENDS = """
declare void @note(i32)
define void @start() { call void @note(i32 1)  ret void }
define void @end() { call void @note(i32 2)  ret void }
@llvm.global_ctors = appending global [1 x { i32, ptr, ptr }] [{ i32, ptr, ptr } { i32 1, ptr @start, ptr null }]
@llvm.global_dtors = appending global [1 x { i32, ptr, ptr }] [{ i32, ptr, ptr } { i32 1, ptr @end, ptr null }]
"""


def python(program, stdin=b""):
    return subprocess.run(
        [sys.executable, "-c", program], input=stdin, stdout=subprocess.PIPE, check=True, timeout=120
    ).stdout


def error_of(call, *arguments, **options):
    with pytest.raises(Error) as caught:
        call(*arguments, **options)
    return caught.value


def test_the_first_example():
    assert doctest.testmod(orcjit) == (0, 2)


def test_versions_agree():
    crate = re.search(r'^version = "(.*)"', (ROOT / "Cargo.toml").read_text(), re.MULTILINE)[1]
    assert orcjit.__version__ == metadata.version("orcjit") == crate


def test_error_kinds_are_the_headers():
    defined = re.findall(r"#define ORCJIT_ERROR_(\w+) (\d+)", (ROOT / "capi/include/orcjit.h").read_text())
    assert {name: int(number) for name, number in defined} == {kind.name: kind.value for kind in ErrorKind}


def test_every_option_of_the_header_is_here():
    setters = re.findall(r"orcjit_options_set_(\w+)\(", (ROOT / "capi/include/orcjit.h").read_text())
    assert set(setters) == set(orcjit.Options.__annotations__)


@pytest.mark.parametrize(
    ("source", "kind", "text"),
    [
        ("define i32 @f() {\n  ret i32 oops }", ErrorKind.PARSE, "bad.ll:2:11"),
        ("define i32 @f() { %a = add i32 %a, 1  ret i32 %a }", ErrorKind.INVALID, "`f`"),
        ('target triple = "riscv64-unknown-linux-gnu"', ErrorKind.WRONG_TARGET, "riscv64"),
        ('define void @f() { call void asm "nonsense", ""()  ret void }', ErrorKind.COMPILE, "nonsense"),
        (b"\x7fELF and no more", ErrorKind.FORMAT, "bad.ll"),
        (CALLS_HOST, ErrorKind.MISSING_SYMBOLS, "`Jit.define`"),
        (b"MZ", ErrorKind.FORMAT, "help: load a library with `Jit.load_library`"),
    ],
)
def test_bad_input_leaves_the_jit_usable(source, kind, text):
    jit = Jit()
    error = error_of(jit.add, source, "bad.ll")
    assert error.kind == kind
    assert text in str(error)
    assert jit.add(ONE).function("one", c_int)() == 1


def test_an_error_lists_its_symbols_and_can_be_sent():
    ir = "declare void @a()  declare void @b()  @table = global [2 x ptr] [ptr @a, ptr @b]"
    error = pickle.loads(pickle.dumps(error_of(Jit().add, ir)))
    assert (error.kind, sorted(error.symbols)) == (ErrorKind.MISSING_SYMBOLS, ["a", "b"])


def test_lookups_that_fail():
    module = Jit().add(ONE + " @n = global i32 0")
    assert "did you mean `one`" in str(error_of(module.function, "onee", c_int))
    assert error_of(module.function, "n", c_int).kind == ErrorKind.SIGNATURE
    assert error_of(module.address, "two").symbols == ("two",)
    assert error_of(module.address, "one\0two").kind == ErrorKind.ARGUMENT


def test_bad_options():
    assert error_of(Jit, cpu="abacus").kind == ErrorKind.OPTION
    assert error_of(Jit, opt_level=4).kind == ErrorKind.OPTION
    assert error_of(Jit, opt_level=2**32).kind == ErrorKind.ARGUMENT
    assert error_of(Jit, slab_size=-1).kind == ErrorKind.ARGUMENT
    assert error_of(Compiler, "vax-dec-ultrix").kind == ErrorKind.OPTION
    with pytest.raises(TypeError, match="opt_level"):
        Jit(optlevel=1)
    with pytest.raises(TypeError):
        Jit().add(3)


def test_options_take_effect():
    def assembly(**options):
        ir = "define internal i32 @inner() { ret i32 1 }  define i32 @f() { %r = call i32 @inner()  ret i32 %r }"
        return Jit(**options).compiler.assembly(ir)

    assert "inner" not in assembly()
    assert "inner" in assembly(opt_level=0)
    assert "inner" in assembly(passes="")
    target = Compiler("x86_64-unknown-linux-gnu", cpu="nehalem", features="+f16c").target
    assert target.cpu == "nehalem"
    assert "+f16c" in target.features.split(",")
    for reserve in (False, True):
        assert Compiler("aarch64-unknown-linux-gnu", reserve_x18=reserve).target.reserve_x18 == reserve

    small, default = Jit(slab_size=1 << 20), Jit(slab_size=1 << 24)
    _modules = small.add(ONE), default.add(ONE)
    assert 0 < small.stats().reserved < default.stats().reserved


def test_lazy_functions_compile_at_lookup_and_stay():
    ir = ONE + ' define void @bad() { call void asm "nonsense", ""()  ret void }'
    assert error_of(Jit().add, ir).kind == ErrorKind.COMPILE
    module = Jit(lazy=True).add(ir)
    one = module.function("one", c_int)
    assert error_of(module.function, "bad", None).kind == ErrorKind.COMPILE
    del module
    assert one() == 1


def test_the_cache(tmp_path):
    def bytes_cached(folder, **options):
        jit = Jit(cache_dir=folder, **options)
        for number in range(20):
            assert jit.add(f"define i32 @f() {{ ret i32 {number} }}").function("f", c_int)() == number
        return sum(path.stat().st_size for path in folder.rglob("*") if path.is_file())

    assert bytes_cached(tmp_path / "small", cache_size=1) < bytes_cached(tmp_path / "default")


def test_debug_info_is_kept_on_request():
    ir = """
    define void @f() !dbg !3 { ret void, !dbg !4 }
    !llvm.dbg.cu = !{!0}
    !llvm.module.flags = !{!2}
    !0 = distinct !DICompileUnit(language: DW_LANG_C, file: !1, emissionKind: FullDebug)
    !1 = !DIFile(filename: "source.c", directory: "/")
    !2 = !{i32 2, !"Debug Info Version", i32 3}
    !3 = distinct !DISubprogram(name: "f", file: !1, type: !5, unit: !0, spFlags: DISPFlagDefinition)
    !4 = !DILocation(line: 7, scope: !3)
    !5 = !DISubroutineType(types: !{null})
    """
    for keep in (False, True):
        assert ("source.c" in Compiler(debug_info=keep).assembly(ir)) == keep


def test_dumps(tmp_path):
    Jit(dump_dir=tmp_path).add(ONE)
    assert sorted(path.suffix for path in tmp_path.iterdir()) == [".ll", ".o", ".s"]


@pytest.mark.skipif(sys.platform != "linux", reason="perf is Linux's")
def test_the_perf_map():
    program = f"import orcjit, os; module = orcjit.Jit(perf_map=True).add({ONE!r}); print(os.getpid())"
    path = Path(f"/tmp/perf-{int(python(program))}.map")
    names = path.read_text()
    path.unlink()
    assert " one" in names


@pytest.mark.parametrize("share", [False, True])
def test_weak_definitions_are_shared_on_request(share):
    jit = Jit(share_weak=share)
    first, second = (jit.add(f"define weak i32 @f() {{ ret i32 {n} }}") for n in (1, 2))
    assert [module.function("f", c_int)() for module in (first, second)] == [1, 1 if share else 2]


def test_modules_link_to_each_other_unless_isolated():
    shared, isolated = Jit(), Jit(isolate_modules=True)
    _hosts = [jit.add("define i32 @host(i32 %x) { ret i32 %x }") for jit in (shared, isolated)]
    assert shared.add(CALLS_HOST).function("f", c_int)() == 20
    assert error_of(isolated.add, CALLS_HOST).symbols == ("host",)


def test_inputs_that_are_added_together():
    callee = Compiler().object("define hidden i32 @host(i32 %x) { ret i32 %x }")
    assert Jit().add_all({"a.ll": CALLS_HOST, "b.o": memoryview(callee)}).function("f", c_int)() == 20


def test_files(tmp_path):
    path = tmp_path / "one.ll"
    assert error_of(Jit().add_file, path).kind == ErrorKind.IO
    path.write_text(ONE)
    assert Jit().add_file(path).function("one", c_int)() == 1


def test_a_function_keeps_all_that_it_needs():
    jit = Jit()
    jit.define("host", CFUNCTYPE(c_int, c_int)(lambda x: x + 1))
    function = jit.add(CALLS_HOST).function("f", c_int)
    del jit
    _reuse_freed_callbacks = [CFUNCTYPE(c_int, c_int)(lambda x: -1) for _ in range(100)]
    assert function() == 21


def test_a_module_unloads_with_its_last_function():
    jit = Jit()
    function = jit.add(ONE).function("one", c_int)
    assert jit.stats().modules == 1
    del function
    assert jit.stats().modules == 0


def test_data_goes_both_ways():
    jit, source = Jit(), c_int(7)
    jit.define("by_object", source)
    jit.define("by_address", ctypes.addressof(source))
    assert error_of(jit.define, "by_object", source).kind == ErrorKind.DEFINE
    module = jit.add("""
        @by_object = external global i32  @by_address = external global i32  @sum = global i32 0
        define void @f() {
          %a = load i32, ptr @by_object  %b = load i32, ptr @by_address  %s = add i32 %a, %b
          store i32 %s, ptr @sum  ret void
        }""")
    module.function("f", None)()
    assert c_int.from_address(module.address("sum")).value == 14


def test_the_c_library_and_loaded_ones(tmp_path):
    jit = Jit()
    remainder = jit.add("define double @f(double %a, double %b) { %r = frem double %a, %b  ret double %r }")
    assert remainder.function("f", c_double, c_double, c_double)(7, 4) == 3

    library = tmp_path / "libhost.so"
    assert error_of(jit.load_library, library).kind == ErrorKind.LIBRARY
    source = b"int host(int x) { return 3 * x; }"
    subprocess.run(["cc", "-shared", "-fPIC", "-xc", "-", "-o", library], input=source, check=True)
    jit.load_library(library)
    assert jit.add(CALLS_HOST).function("f", c_int)() == 60


def test_constructors_and_destructors():
    jit, notes = Jit(), []
    jit.define("note", CFUNCTYPE(None, c_int)(notes.append))
    module = jit.add(STARTS_AND_ENDS)
    del jit
    assert "`Module.run_constructors`" in str(error_of(module.function, "start", None))
    module.run_constructors()
    assert notes == [1]
    del module
    gc.collect()  # The traceback above refers to it.
    assert notes == [1, 2]


def test_destructors_can_call_python_at_exit():
    program = f"""
import ctypes, orcjit, os
jit = orcjit.Jit()
jit.define("note", ctypes.CFUNCTYPE(None, ctypes.c_int)(lambda n, write=os.write: write(1, b"%d" % n) and None))
module = jit.add({STARTS_AND_ENDS!r})
module.run_constructors()
"""
    assert python(program) == b"12"


def test_exit_while_a_daemon_thread_is_in_a_module():
    ir = "@in = global i32 0  define void @spin() { br label %l  l: store volatile i32 1, ptr @in  br label %l }"
    program = f"""
import ctypes, orcjit, threading
module = orcjit.Jit().add({ir!r})
threading.Thread(target=module.function("spin", None), daemon=True).start()
while not ctypes.c_int.from_address(module.address("in")).value: pass
print("inside")
"""
    assert python(program).strip() == b"inside"


def test_another_process_loads_an_object():
    program = """
import ctypes, orcjit, sys
jit = orcjit.Jit()
jit.define("host", ctypes.CFUNCTYPE(ctypes.c_int, ctypes.c_int)(lambda x: x + 2))
print(jit.add(sys.stdin.buffer.read()).function("f", ctypes.c_int)())
"""
    assert int(python(program, Compiler().object(CALLS_HOST))) == 22


def test_threads_share_a_jit():
    jit = Jit()

    def round_trip(number):
        return jit.add(f"define i32 @f() {{ ret i32 {number} }}").function("f", c_int)()

    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(round_trip, range(100))) == list(range(100))
    assert jit.stats().modules == 0


def test_the_host():
    jit = Jit()
    host, target = jit.host, jit.compiler.target
    assert (host.triple, host.cpu, host.features) == (target.triple, target.cpu, target.features)
    assert host.page_size == mmap.PAGESIZE
    assert re.fullmatch(r"\d+\.\d+\.\d+", host.llvm_version)


def test_help_leaves_the_users_own_names_alone():
    name = "`orcjit_jit_define_function`"
    assert str(error_of(Jit().add, CALLS_HOST, name)).startswith(name)


def test_a_compile_process():
    jit = Jit(compile_process=True, time_limit=60, memory_limit=1 << 32)
    assert "`Jit.load_library`" in str(error_of(jit.add, b"MZ"))
    assert jit.add(ONE).function("one", c_int)() == 1
    assert error_of(Jit, compile_process="./no-such-program").kind == ErrorKind.OPTION
    assert "only a compile process" in str(error_of(Jit, compile_process=False, time_limit=1))


@pytest.mark.parametrize(("limit", "cause"), [("time_limit", "time limit"), ("memory_limit", "memory limit")])
def test_a_limit_stops_a_compile(limit, cause):
    steps = "".join(
        f"%v{n + 1} = sdiv i64 %v{n}, %x store volatile i64 %v{n}, ptr %p\n" for n in range(50_000)
    )
    slow = f"define void @f(i64 %v0, i64 %x, ptr %p) {{ {steps} ret void }}"
    error = error_of(Jit(compile_process=True, **{limit: 0}).add, slow)
    assert error.kind == ErrorKind.COMPILE
    assert cause in str(error)


@pytest.mark.skipif(sys.platform != "linux", reason="the IR registers its destructor as C++ does on Linux")
def test_a_callback_outlives_a_pending_thread_local_destructor():
    ir = """
    declare void @note(ptr)  declare i32 @__cxa_thread_atexit(ptr, ptr, ptr)
    define void @f() { call i32 @__cxa_thread_atexit(ptr @note, ptr null, ptr null)  ret void }
    """
    registered, may_end, noted = threading.Event(), threading.Event(), threading.Event()
    jit, callback = Jit(), CFUNCTYPE(None, ctypes.c_void_p)(lambda _: noted.set())
    jit.define("note", callback)
    functions, kept = [jit.add(ir).function("f", None)], weakref.ref(callback)

    def work():
        functions.pop()()
        registered.set()
        may_end.wait()

    threading.Thread(target=work, daemon=True).start()
    assert registered.wait(60)
    del jit, callback
    gc.collect()
    assert kept() is not None
    may_end.set()
    assert noted.wait(60)
    # The module unloads a moment later, and the next JIT to go releases the callback.
    deadline = time.monotonic() + 60
    while kept() is not None and time.monotonic() < deadline:
        Jit()
        gc.collect()
    assert kept() is None


def test_a_value_goes_with_its_jit():
    jit, value = Jit(), c_int(7)
    jit.define("value", value)
    kept = weakref.ref(value)
    del jit, value
    assert kept() is None


@pytest.mark.skipif(sys.platform != "linux", reason="the IR registers its destructor as C++ does on Linux")
def test_data_outlives_the_interpreter_for_a_destructor_of_the_main_thread():
    ir = """
    @text = external global i8  declare i32 @puts(ptr)  declare i32 @__cxa_thread_atexit(ptr, ptr, ptr)
    define void @f() { call i32 @__cxa_thread_atexit(ptr @puts, ptr @text, ptr null)  ret void }
    """
    # The buffer is so large that freeing it would unmap it.
    program = f"""
import ctypes, orcjit
jit = orcjit.Jit()
jit.define("text", ctypes.create_string_buffer(b"kept", 64 << 20))
jit.add({ir!r}).function("f", None)()
"""
    assert python(program) == b"kept\n"
