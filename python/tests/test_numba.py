"""Numba on orcjit. An engine is installed for good, so each test is a program in a child process."""

import json
import os
import platform
import subprocess
import sys
import textwrap
from importlib.util import find_spec
from pathlib import Path

import pytest

pytestmark = pytest.mark.skipif(not find_spec("numba"), reason="needs upstream/numba_tests/requirements.txt")
on_linux = pytest.mark.skipif(sys.platform != "linux", reason="needs Linux")
on_x86 = pytest.mark.skipif(platform.machine() not in ("x86_64", "AMD64"), reason="names x86's features")

PROGRAMS = Path(__file__).parents[1] / "upstream/numba_tests"
LAUNCHER = ("-m", "orcjit.numba")
PRELUDE = """
import numba
from numba import njit

def address(function):
    result = function.overloads[function.signatures[0]]
    return result.library.get_pointer_to_function(result.fndesc.llvm_func_name)

def is_ours(function):
    import orcjit.numba
    return function.__name__ in orcjit.numba.jit().symbol_at(address(function)).name
"""


def python(*arguments, check=True, **variables):
    environment = {name: value for name, value in os.environ.items() if not name.startswith("NUMBA_")}
    command = [sys.executable, *arguments]
    done = subprocess.run(
        command, env=environment | variables, capture_output=True, text=True, timeout=600, check=False
    )
    assert done.returncode == 0 or not check, done.stderr
    return done


@pytest.fixture
def program(tmp_path):
    def write(source, prelude=PRELUDE):
        path = tmp_path / "program.py"
        path.write_text(prelude + textwrap.dedent(source))
        return path

    return write


def test_features_work_with_no_mcjit(program):
    source = f"""
        import runpy, llvmlite.binding
        llvmlite.binding.ExecutionEngine.__init__ = None
        features = runpy.run_path({str(PROGRAMS / "features.py")!r}, run_name="__main__")
        assert is_ours(features["fibonacci"])
        assert llvmlite.binding.address_of_symbol("PyLong_FromLong")
    """
    checked = python(*LAUNCHER, program(source)).stdout.split()
    assert checked == ["recursion", "runtime", "parallel", "ufuncs", "objmode", "cfunc_and_add_symbol"]


@on_linux
def test_larger_functions_with_address_space_taken_between_them():
    # MCJIT survives this on x86-64, so the control that crashes is in scripts/numba-aarch64.
    summary = json.loads(python(*LAUNCHER, PROGRAMS / "far.py", "--functions=5", "--slab-size=65536").stdout)
    assert (summary["engine"], summary["functions"]) == ("orcjit", 5)
    assert summary["span_gib"] > 4


def test_the_two_engines_share_a_cache_folder_and_no_entry(program):
    path = program("""
        @njit(cache=True)
        def inner(n):
            with numba.objmode(digits="int64"):
                digits = len(str(n))
            return digits

        @njit(cache=True)
        def outer(n):
            return inner(n) + 1

        assert outer(1000) == 5
        print("hit" if outer.stats.cache_hits else "miss")
        # Neither of these may disturb the copy of `inner` that `outer` has.
        assert njit(lambda n: outer(n) * 2)(10) == 6 and inner(1) == 1 and outer(1) == 2
    """)
    runs = [python(*launcher, path).stdout.strip() for launcher in [(), LAUNCHER, (), LAUNCHER]]
    assert runs == ["miss", "miss", "hit", "hit"]


def test_install_after_decorating_and_again_after_compiling(program):
    source = """
        import orcjit.numba

        @njit
        def double(x): return 2 * x

        orcjit.numba.install()
        assert double(2) == 4
        jit = orcjit.numba.jit()
        orcjit.numba.install()
        assert orcjit.numba.jit() is jit and is_ours(double)
    """
    python(program(source))


def test_install_after_compiling_is_refused_and_changes_nothing(program):
    source = """
        import orcjit.numba
        njit(lambda: 1)()
        try:
            orcjit.numba.install()
        except RuntimeError as error:
            print(error)
        assert njit(lambda: 2)() == 2
    """
    assert "Numba has compiled code with MCJIT already" in python(program(source)).stdout


@pytest.mark.parametrize("version", ["0.61.2", "0.69.0rc1", "1.68.0", "0+unknown"])
def test_an_unsupported_version_is_named(program, tmp_path, version):
    (tmp_path / "numba.py").write_text(f"__version__ = {version!r}")
    path = program("import numba, orcjit.numba; orcjit.numba.install()", prelude="")
    for launcher in [(), LAUNCHER]:
        message = python(*launcher, path, check=False).stderr
        assert f"supports Numba 0.63 to 0.68, and this is Numba {version}" in message


def test_the_launcher_lets_a_program_configure_numba_before_importing_it(program):
    source = """
        import importlib.util, os, sys
        assert importlib.util.find_spec("numba") and "numpy" not in sys.modules
        os.environ["NUMBA_NUM_THREADS"] = "7"
        import numba
        from numba.core.registry import cpu_target
        print(numba.config.NUMBA_NUM_THREADS, type(cpu_target.target_context.codegen()._engine._ee).__module__)
    """
    assert python(*LAUNCHER, program(source, prelude="")).stdout.startswith("7 orcjit.")


def test_children_of_multiprocessing_use_orcjit(program):
    source = """
        import multiprocessing

        # A child that is no fork compiles this as it imports the main module.
        @njit("int64(int64)")
        def early(x): return x + 1

        def work():
            @njit
            def late(x): return 2 * early(x)
            assert late(20) == 42 and is_ours(early) and is_ours(late)

        if __name__ == "__main__":
            for method in multiprocessing.get_all_start_methods():
                child = multiprocessing.get_context(method).Process(target=work)
                child.start()
                child.join()
                assert child.exitcode == 0, method
    """
    python(*LAUNCHER, program(source))


def test_a_missing_symbol_is_an_error_where_mcjit_crashes(program):
    path = program("""
        import sys, orcjit
        if sys.platform != "win32":
            import resource
            resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        absent = numba.types.ExternalFunction("absent_function", numba.int64())
        try:
            njit(lambda: absent())()
        except orcjit.Error as error:
            print(*error.symbols)
        assert njit(lambda: 2)() == 2
    """)
    assert python(*LAUNCHER, path).stdout == "absent_function\n"
    assert python(path, check=False).returncode not in (0, 1)


def test_a_recursive_call_of_a_function_that_failed_to_link_is_not_bound_to_null(program):
    source = """
        import ctypes, pytest, orcjit
        from numba.core.registry import cpu_target
        from numba.core.runtime import rtsys
        absent = numba.types.ExternalFunction("absent_function", numba.int64())

        @njit
        def outer(n):
            if n == 0: return absent()
            return inner(n - 1)

        @njit
        def inner(n):
            if n == 0: return 0
            return outer(n - 1)

        pytest.raises(orcjit.Error, outer, 1)
        assert njit(lambda: 2)() == 2
        addresses = cpu_target.target_context.codegen()._engine._ee._addresses
        (slot,) = [at for name, at in addresses.items() if name.startswith(".numba.unresolved$")]
        abort = rtsys.library.get_pointer_to_function("nrt_unresolved_abort")
        assert ctypes.c_void_p.from_address(slot).value == abort
    """
    python(*LAUNCHER, program(source))


@on_x86
def test_numbas_settings_shape_the_code(program):
    source = """
        import os, warnings, llvmlite.binding as llvm, orcjit
        from numba.core import codegen, compiler_lock, config

        IR = '''define void @add(ptr %p) {
            %v = load <8 x float>, ptr %p  %s = fadd <8 x float> %v, %v  store <8 x float> %s, ptr %p  ret void
        }'''

        @compiler_lock.global_compiler_lock
        def compile(**settings):
            os.environ.update({f"NUMBA_{name}": value for name, value in settings.items()})
            config.reload_config()
            for name in settings:
                del os.environ[f"NUMBA_{name}"]
            library = codegen.JITCPUCodegen("settings").create_library("add")
            library.add_llvm_module(llvm.parse_assembly(IR))
            library.enable_object_caching()
            assert library.get_pointer_to_function("add")
            return library.get_asm_str(), library._get_compiled_object(), library.codegen.magic_tuple()

        VADDPS_YMM0 = bytes.fromhex("c5fc58c0")
        keys = set()
        for has_avx, settings in [
            (False, dict(CPU_NAME="generic")),
            (True, dict(CPU_NAME="generic", CPU_FEATURES="+64bit,+avx")),
            (True, dict(CPU_NAME="haswell", CPU_FEATURES="")),
            (False, dict(CPU_FEATURES="-avx")),
        ]:
            assembly, code, key = compile(**settings)
            assert ("ymm" in assembly, VADDPS_YMM0 in code) == (has_avx, has_avx), (settings, assembly)
            keys.add(key[-1])
        assert len(keys) == 4

        # With a name alone, Numba keeps the host's features.
        has_avx512 = llvm.get_host_cpu_features()["avx512f"]
        assert ("-avx512f" not in compile(CPU_NAME="skylake-avx512")[2][-1]) == has_avx512

        with warnings.catch_warnings(record=True) as caught:
            assert "ymm" in compile(CPU_NAME="generic", CPU_FEATURES="+nonsense,+avx")[0]
        assert "'+nonsense'" in str(caught[0].message)
    """
    python(*LAUNCHER, program(source))


@on_linux
def test_gdb_sees_lines_and_arguments_and_perf_sees_names(program):
    path = program("""
        import os, pathlib

        @njit(debug=True)
        def triple(number):
            return 3 * number

        triple(14)
        names = pathlib.Path(f"/tmp/perf-{os.getpid()}.map")
        print("perf sees it:", "triple" in names.read_text())
        names.unlink()
    """)
    line = path.read_text().splitlines().index("    return 3 * number") + 1
    commands = [
        "set breakpoint pending on",
        f"break program.py:{line}",
        "run",
        "info args",
        "delete",
        "continue",
    ]
    gdb = ["gdb", "-nx", "-batch", *(f"-ex={command}" for command in commands), "--args"]
    environment = os.environ | {"NUMBA_OPT": "0", "NUMBA_ENABLE_PROFILING": "1"}
    command = [*gdb, sys.executable, *LAUNCHER, path]
    output = subprocess.check_output(command, env=environment, text=True, timeout=600)
    assert "number = 14" in output and "perf sees it: True" in output, output
