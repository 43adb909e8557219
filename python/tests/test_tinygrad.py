"""The backend. tinygrad's own tests are run by upstream/run.py."""

import ctypes
import os
import platform
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from tinygrad import Context, Device, Tensor, TinyJit, dtypes
from tinygrad.codegen import to_program_cache
from tinygrad.device import CompileError
from tinygrad.engine.realize import runtime_cache
from tinygrad.runtime import ops_cpu

import orcjit.tinygrad
from orcjit.tinygrad import OrcjitCompiler, OrcjitRenderer, jit

orcjit.tinygrad.install()

x86_only = pytest.mark.skipif(platform.machine() != "x86_64", reason="names an x86 CPU")
NO_F16C = "CPU:ORCJIT:x86_64,x86-64-v2"
# Several kernels in one go, which tinygrad gives to its worker processes if it has any.
PROGRAM = """
import sys
from tinygrad import Device, Tensor
x = Tensor([1.0, 2.0, 3.0]).half()
results = [x + 1, x * x, x.sum()]
Tensor.realize(*results)
print(type(Device.default.renderer).__name__, [result.tolist() for result in results], sys.argv[1:])
"""
OUTPUT = "OrcjitRenderer [[2.0, 3.0, 4.0], [1.0, 4.0, 9.0], 6.0] ['-x']\n"


def python(*arguments, cwd=None, **settings):
    command = [sys.executable, *arguments]
    return subprocess.run(
        command, check=False, env=os.environ | settings, cwd=cwd, capture_output=True, text=True, timeout=300
    )


@pytest.fixture
def script(tmp_path):
    path = tmp_path / "program.py"
    path.write_text(PROGRAM)
    return path


def test_it_is_the_default_and_installs_once():
    assert type(Device.default.renderer) is OrcjitRenderer
    orcjit.tinygrad.install()
    assert Device.default.renderers.count(OrcjitRenderer) == 1


def test_installing_too_late_is_an_error():
    result = python("-c", "import tinygrad, orcjit.tinygrad as o; tinygrad.Device['CPU']; o.install()")
    assert "before tinygrad opens its CPU device" in result.stderr


@pytest.mark.parametrize("device", ["CPU", pytest.param(NO_F16C, marks=x86_only)])
def test_half_is_exact(device):
    halves = np.arange(1 << 16, dtype=np.uint16).view(np.float16)
    finite = np.sort(halves[np.isfinite(halves)]).astype(np.float64)
    ties = (finite[1:] + finite[:-1]) / 2
    # Rounding through float would turn the neighbours of a tie into the tie.
    doubles = np.concatenate([ties, np.nextafter(ties, np.inf), np.nextafter(ties, -np.inf)])
    with Context(DEV=device):
        np.testing.assert_array_equal(Tensor(halves).float().numpy(), halves.astype(np.float32))
        for values in (doubles, doubles.astype(np.float32)):
            np.testing.assert_array_equal(Tensor(values).half().numpy(), values.astype(np.float16))


@x86_only
def test_half_converts_inline_without_f16c():
    to_program_cache.clear()
    with Context(DEV=NO_F16C):
        assert (Tensor([1.5, 2.5]) * 3).half().numpy().tolist() == [4.5, 7.5]
    objects = [program.to_elf().lib for program in to_program_cache.values()]
    assert objects
    assert not any(b"__truncsfhf2" in object for object in objects)


def test_kernels_unload_when_tinygrad_drops_them():
    assert Device.default.prgs
    runtime_cache.clear()
    before = jit().stats().modules
    # The kernels have one name.
    for factor in range(2, 12):
        assert (Tensor([1, 2, 3]) * factor).tolist() == [factor, 2 * factor, 3 * factor]
    assert jit().stats().modules >= before + 10
    runtime_cache.clear()
    assert jit().stats().modules == before


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
def test_no_kernel_is_writable():
    (Tensor([1, 2]) + 5).realize()
    addresses = [program.addr for program in (*runtime_cache.values(), *Device.default.prgs.values())]
    found = []
    for line in Path("/proc/self/maps").read_text().splitlines():
        span, permissions = line.split()[:2]
        start, end = (int(bound, 16) for bound in span.split("-"))
        found += [permissions[:3] for address in addresses if start <= address < end]
    assert found == ["r-x"] * len(addresses)


def test_a_kernel_with_the_most_arguments():
    terms = [Tensor([float(number)] * 4).realize() for number in range(62)]
    assert sum(terms[1:], terms[0]).tolist() == [sum(range(62))] * 4


def test_tinyjit_and_bfloat():
    square = TinyJit(lambda x: (x * x).float().realize())
    for number in range(4):
        assert square(Tensor([number, 3], dtype=dtypes.bfloat16).realize()).tolist() == [number**2, 9]


@pytest.mark.parametrize("renderer", ["CLANG", pytest.param("X86", marks=x86_only)])
def test_other_renderers_still_work(renderer):
    with Context(DEV=f"CPU:{renderer}"):
        assert (Tensor([1.0, 2.0]) * 2.5).tolist() == [2.5, 5.0]


def test_bad_ir_is_a_compile_error():
    with pytest.raises(CompileError, match="kernel:1:1"):
        Device.default.compiler.compile("nonsense")


@x86_only
def test_the_cache_key_follows_the_cpu():
    arches = ["x86_64,nehalem", "x86_64,haswell", "x86_64,haswell,-fma", "x86_64,nehalem,f16c"]
    assert len({OrcjitCompiler(arch).cachekey for arch in arches * 2}) == len(arches)


def test_objects_come_from_workers_and_then_from_the_disk_cache(script, tmp_path):
    cache = {"CACHELEVEL": "2", "CACHEDB": str(tmp_path / "cache.db")}
    for settings in ({"PARALLEL": "1"}, {"ASSERT_COMPILE": "1"}):
        result = python("-m", "orcjit.tinygrad", script, "-x", **cache, **settings)
        assert (result.stdout, result.returncode) == (OUTPUT, 0), result.stderr


def test_a_module_runs_without_tinygrads_llvm(script):
    settings = {"DEV": "CPU:ORCJIT", "DEBUG": "3"}
    result = python("-m", "orcjit.tinygrad", "-m", script.stem, "-x", cwd=script.parent, **settings)
    assert result.stdout.endswith(OUTPUT), result.stderr
    assert "loading libc" in result.stdout
    assert "loading llvm" not in result.stdout


def test_no_compiler_is_needed(script, tmp_path):
    bare = {"PATH": str(tmp_path), "CC": "no-such-compiler"}
    result = python("-m", "orcjit.tinygrad", script, "-x", **bare)
    assert (result.stdout, result.returncode) == (OUTPUT, 0), result.stderr
    assert "no-such-compiler" in python(script, DEV="CPU:X86", **bare).stderr


def test_a_helper_is_built_when_it_is_used():
    signal = np.zeros(1, np.uint32)
    Device.default.prgs[ops_cpu.signal_prog].fxn(ctypes.c_void_p(signal.ctypes.data), 7)
    assert signal[0] == 7


def test_usage():
    result = python("-m", "orcjit.tinygrad")
    assert (result.returncode, result.stderr[:6]) == (2, "usage:")
