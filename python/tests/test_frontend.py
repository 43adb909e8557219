"""Options for one module, lookups, replaceable functions and tiers."""

import ctypes
import gc
import subprocess
import sys
import weakref
from ctypes import CFUNCTYPE, c_int

import pytest

from orcjit import Compiler, Error, ErrorKind, Jit

CALLS_HOST = "declare i32 @host(i32)  define i32 @f() { %r = call i32 @host(i32 20)  ret i32 %r }"
INLINES = "define internal i32 @inner() { ret i32 1 }  define i32 @f() { %r = call i32 @inner()  ret i32 %r }"


def adds(number):
    return f"define i32 @host(i32 %x) {{ %r = add i32 %x, {number}  ret i32 %r }}"


def test_a_module_has_its_own_level_and_passes(tmp_path):
    jit, path = Jit(), tmp_path / "m.ll"
    path.write_text(INLINES)
    modules = [
        jit.add(INLINES, opt_level=None),
        jit.add(INLINES, opt_level=0),
        jit.add_all({"m.ll": INLINES}, passes=""),
        jit.add_file(path, opt_level=0),
    ]
    assert [module.report().llvm_functions for module in modules] == [1, 2, 2, 2]
    with pytest.raises(Error, match="levels are 0 to 3"):
        jit.add(INLINES, opt_level=4)
    with pytest.raises(TypeError, match="no option 'lazy' for one module"):
        jit.add(INLINES, lazy=True)


def test_a_resolver_is_asked_first():
    jit = Jit()
    usual = jit.add(adds(1))
    other = Jit().add(adds(2))
    answers = [None, other.address("host"), other["host"], CFUNCTYPE(c_int, c_int)(lambda x: x + 3)]
    modules = [jit.add(CALLS_HOST, resolver={"host": answer}.get) for answer in answers]
    del answers, other
    gc.collect()
    assert [module["f"]() for module in modules] == [21, 22, 22, 23]
    assert jit.address("host") == usual.address("host")


@pytest.mark.parametrize("defined", [False, True])
def test_what_a_resolver_raises_comes_out_of_add(defined):
    jit = Jit()
    _host = jit.add(adds(1)) if defined else None
    with pytest.raises(KeyError, match="host"):
        jit.add(CALLS_HOST, resolver={}.__getitem__)
    with pytest.raises(TypeError):
        jit.add(CALLS_HOST, resolver=str)
    with pytest.raises(TypeError, match="must be callable"):
        jit.add(CALLS_HOST, resolver={})
    gc.collect()
    assert jit.stats().modules == defined


def test_a_resolver_adds_a_module_that_has_a_resolver():
    jit = Jit(isolate_modules=True)

    def resolve(name):
        depth = len(name)
        body = f"call i32 @{name}_(i32 %x)" if depth < 9 else "add i32 %x, 1"
        ir = f"declare i32 @{name}_(i32)  define i32 @{name}(i32 %x) {{ %r = {body}  ret i32 %r }}"
        return jit.add(ir, resolver=resolve)[name]

    assert jit.add(CALLS_HOST, resolver=resolve)["f"]() == 21


@pytest.mark.parametrize("lazy", [False, True])
def test_a_resolver_is_kept_while_it_can_be_asked(lazy):
    copies = """declare void @llvm.memcpy.p0.p0.i64(ptr, ptr, i64, i1)
        define void @f(ptr %a, ptr %b, i64 %n) {
          call void @llvm.memcpy.p0.p0.i64(ptr %a, ptr %b, i64 %n, i1 false)  ret void }"""
    jit, asked = Jit(lazy=lazy), []

    def resolve(name):
        asked.append(name)

    module, kept = jit.add(copies, resolver=resolve), weakref.ref(resolve)
    del resolve
    assert (kept() is not None) == lazy
    module["f"](target := bytearray(2), b"ab", 2)
    assert (target, asked) == (b"ab", ["memcpy"])
    del module
    assert kept() is None


def test_a_lazy_module_with_a_resolver_lasts_until_exit():
    program = f"""
import orcjit
module = orcjit.Jit(lazy=True).add({INLINES!r}, resolver=dict().get)
print(module["f"]())
"""
    result = subprocess.run(
        [sys.executable, "-c", program], check=False, capture_output=True, text=True, timeout=120
    )
    assert (result.returncode, result.stdout, result.stderr) == (0, "1\n", "")


def test_a_runtime_library_is_inlined(tmp_path):
    jit = Jit(dump_dir=tmp_path)
    jit.add_inlinable(adds(5))
    assert jit.add(CALLS_HOST)["f"]() == 25
    assert any("ret i32 25" in path.read_text() for path in tmp_path.glob("*.ll"))
    with pytest.raises(Error, match=r"runtime\.ll:1:1"):
        jit.add_inlinable("nonsense", "runtime.ll")


def test_symbols():
    jit = Jit()
    module = jit.add(INLINES + " @n = global i64 0", "m.ll", opt_level=0)
    function, variable = module.symbols()
    assert (function.name, variable.name, variable.address) == ("f", "n", module.address("n"))
    assert function.module is module
    assert jit.symbol_at(variable.address) is None

    found = jit.symbol_at(function.address + function.size - 1)
    del module, function, variable
    assert (found.name, found.module.name, found.module["f"]()) == ("f", "m.ll", 1)
    del found
    assert jit.stats().modules == 0
    with pytest.raises(Error) as caught:
        jit.address("f")
    assert caught.value.kind == ErrorKind.NOT_FOUND


def test_sections_and_the_report(tmp_path):
    ir = """declare void @llvm.experimental.stackmap(i64, i32, ...)
        define void @f() { call void (i64, i32, ...) @llvm.experimental.stackmap(i64 1, i32 0)  ret void }"""
    jit = Jit(cache_dir=tmp_path)
    first, second = jit.add(ir), jit.add(ir)
    assert (first.section(".llvm_stackmaps")[0], first.section(".none")) == (3, None)
    assert (first.report().cached, second.report().cached) == (False, True)
    assert first.report().generate > 0 == second.report().generate
    assert first.report().size == second.report().size > 0


def test_a_replaceable_function():
    jit = Jit()
    body = "define i32 @body(i32 %x) {{ %r = add i32 %x, {}  ret i32 %r }}".format
    host = jit.define_replaceable("host", jit.add(body(1)), "body")
    caller = jit.add(CALLS_HOST)["f"]
    assert (host(1), caller()) == (2, 21)

    old, modules = host.replace(jit.add(body(2)), "body"), jit.stats().modules
    assert (host(1), caller()) == (3, 22)
    old.unload()
    old.unload()
    assert jit.stats().modules == modules - 1
    with pytest.raises(Error) as caught:
        host.replace(jit.add("define double @body() { ret double 0.0 }"), "body")
    assert (caught.value.kind, caller()) == (ErrorKind.SIGNATURE, 22)


def test_a_forward_reference():
    jit = Jit()
    host = jit.declare_replaceable("host", " i32(i32 )")
    caller = jit.add(CALLS_HOST)["f"]
    host.replace(jit.add(adds(4)), "host")
    assert caller() == 24
    with pytest.raises(Error, match="cannot use the signature"):
        jit.declare_replaceable("other", "int (int)")
    narrow = jit.define_replaceable("narrow", jit.add("define i8 @g(i8 %x, i1 %b) { ret i8 %x }"), "g")
    assert narrow(-5, True) == -5


def test_baseline():
    ir = "define i32 @f(i32 %x) { ret i32 %x }  define half @g(half %x) { ret half %x }"
    module = Jit(baseline=True).add(ir)
    report = module.report()
    assert module["f"](3) == 3
    assert (report.baseline_functions, report.llvm_functions, report.fallbacks) == (1, 1, {"type": 1})


def test_tiers():
    ir = "".join(f"define i32 @{name}(i32 %x) {{ ret i32 %x }}" for name in "abcd")
    module = Jit(tiered=True, tier_threshold=10, threads=2).add(ir)
    assert [module["a"](n) for n in range(100)] == list(range(100))
    counts = []
    for step in (module.wait_for_optimizer, lambda: module.optimize("b", "c"), module.optimize_all):
        step()
        counts.append(module.report().optimized_functions)
    assert counts == [1, 3, 4]


def test_fusing_and_vector_maths():
    ir = """define double @f(double %a, double %b) { %p = fmul double %a, %a  %r = fadd double %p, %b  ret double %r }
        define <2 x double> @g(<2 x double> %x) { %r = call <2 x double> @llvm.exp.v2f64(<2 x double> %x)
          ret <2 x double> %r }"""
    for mode in ("off", "on", "fast"):
        assert ("fmadd" in Compiler("aarch64-unknown-linux-gnu", fp_contract=mode).assembly(ir)) == (
            mode == "fast"
        )
    with pytest.raises(Error, match="the modes are off, on and fast"):
        Jit(fp_contract="maybe")
    if sys.platform == "linux" and hasattr(ctypes.CDLL("libmvec.so.1"), "_ZGVbN2v_exp"):
        for allow in (False, True):
            assert ("_ZGV" in Jit(vector_math=allow).compiler.assembly(ir)) == allow


@pytest.mark.skipif(sys.platform != "linux", reason="only ELF lets a program replace malloc")
def test_warnings_name_the_cause():
    jit = Jit()
    assert jit.add("define void @f() { ret void }").warnings() == []
    first, second = jit.add("define void @free(ptr %p) { ret void }  @opterr = global i32 0").warnings()
    assert "`free`" in first and "`opterr`" in second
