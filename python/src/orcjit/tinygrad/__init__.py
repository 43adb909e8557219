"""Makes tinygrad's CPU device compile and load its kernels with orcjit: call `install` first."""

import functools
import hashlib
import sys
from dataclasses import dataclass
from typing import Any, Self

import orcjit

try:
    from tinygrad.codegen import do_to_program
    from tinygrad.device import CompileError, Compiler, Device, TinyELF
    from tinygrad.dtype import DType, dtypes
    from tinygrad.helpers import Context, Target, cpu_objdump, getenv
    from tinygrad.renderer import Renderer
    from tinygrad.renderer.llvmir import CPULLVMRenderer
    from tinygrad.runtime import ops_cpu
    from tinygrad.uop.ops import UOp
except ImportError as error:
    raise ImportError(f"orcjit.tinygrad needs tinygrad 0.14: {error}") from error

__all__ = ["install", "jit"]

# The first bytes of this platform's object files.
_MAGIC = {"darwin": b"\xcf\xfa\xed\xfe", "win32": b"\x64\x86"}.get(sys.platform, b"\x7fELF")


@functools.cache
def jit() -> orcjit.Jit:
    """The JIT that holds the kernels."""
    # Kernels are named after their shapes, so names repeat.
    return orcjit.Jit(isolate_modules=True)


def install() -> None:
    """Adds the renderer `ORCJIT` to the CPU device, as its default. Calling this again does nothing."""
    if ops_cpu.CPUDevice is CPUDevice:
        return
    if any(name.split(":")[0] == "CPU" for name in Device._opened_devices):
        raise RuntimeError("call orcjit.tinygrad.install() before tinygrad opens its CPU device")
    # tinygrad has no plugins, but it looks these up whenever it opens the device.
    vars(ops_cpu).update(CPUDevice=CPUDevice, CPUProgram=OrcjitProgram, do_to_program=_Helper)
    type(Device).get_class.cache_clear()


class OrcjitCompiler(Compiler):
    def __init__(self, arch: str):
        """`arch` is as tinygrad writes it: `x86_64,native` or `x86_64,znver2,-fma`."""
        self.arch = arch
        machine, _, rest = arch.partition(",")
        cpu, *features = rest.split(",")
        if not cpu:
            raise ValueError(f"{arch!r} names no CPU: write `{machine},native`, for example")
        host, level = jit().host, 2 if getenv("LLVMOPT", 1) else 0
        options = orcjit.Options(opt_level=level)
        options["features"] = ",".join(name if name[:1] in "+-" else f"+{name}" for name in features)
        if cpu != "native":
            options["cpu"] = cpu
        self._compiler = orcjit.Compiler(f"{machine}-{host.triple.partition('-')[2]}", **options)
        # The key names a table of tinygrad's disk cache.
        shapes_code = (orcjit.__version__, host.llvm_version, self._compiler.target, level)
        super().__init__(f"compile_orcjit_{hashlib.sha256(repr(shapes_code).encode()).hexdigest()[:32]}")

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.arch,)

    def compile(self, src: str) -> bytes:
        try:
            return self._compiler.object(src, "kernel")
        except orcjit.Error as error:
            raise CompileError(str(error)) from error

    def disassemble(self, lib: bytes) -> None:
        cpu_objdump(lib)  # type: ignore[no-untyped-call]


class OrcjitRenderer(CPULLVMRenderer):
    def __init__(self, target: Target):
        # The parent's constructor would load tinygrad's own LLVM.
        Renderer.__init__(self, target)
        self.compiler = OrcjitCompiler(target.arch)

    def supported_dtypes(self) -> set[DType]:
        # Where the CPU cannot convert half, the builtins do.
        return {*super().supported_dtypes(), dtypes.half}  # type: ignore[no-untyped-call]


@dataclass
class _Helper:
    """One of the four programs for hardware queues, which tinygrad compiles with clang as it opens the device.

    Only its queues run them. So this stands in for tinygrad's `do_to_program` there, and compiles nothing yet.
    """

    ast: UOp
    renderer: Renderer

    def to_elf(self) -> Self:
        return self

    def build(self) -> TinyELF:
        # The device's constructor has these settings while it asks for the helpers.
        with Context(EMULATED_DTYPES="", TRACK_MATCH_STATS=0):  # type: ignore[no-untyped-call]
            return do_to_program(self.ast, self.renderer).to_elf()  # type: ignore[no-any-return]


class OrcjitProgram(ops_cpu.CPUProgram):
    """Loads any renderer's objects, and leaves bare machine code and Mesa's shaders to tinygrad."""

    def __init__(self, dev: ops_cpu.CPUDevice, obj: TinyELF | _Helper):
        self._is_ours = True
        if isinstance(obj, _Helper):
            self._helper = dev, obj
        else:
            self._load_object(dev, obj)

    def __getattr__(self, name: str) -> Any:
        """Builds a helper when tinygrad first asks for its address, or anything else of it."""
        if "_helper" not in vars(self):
            raise AttributeError(name)
        device, helper = self._helper
        self._load_object(device, helper.build())
        del self._helper
        return getattr(self, name)

    def _load_object(self, dev: ops_cpu.CPUDevice, obj: TinyELF) -> None:
        self._is_ours = obj.lib.startswith(_MAGIC) and obj.target.renderer != "LVP"
        if not self._is_ours:
            super().__init__(dev, obj)
            return
        self.dev, self.name, self.signature, self.lvp = dev, obj.name, obj.signature, False
        self.runtimevars = {name: slot for name, slot, *_ in obj.signature if name == "core_id"}
        module = jit().add(obj.lib, obj.name)
        self.fxn, self.addr = module.function(obj.name, None), module.address(obj.name)  # type: ignore[assignment]

    def __del__(self) -> None:
        if not self._is_ours:
            super().__del__()


class CPUDevice(ops_cpu.CPUDevice):
    """tinygrad's CPU device with our renderer first. tinygrad finds a device by the name of its class."""

    # This is a property because the parent's constructor sets the list and selects from it in one go.
    @property
    def renderers(self) -> list[type[Renderer]]:
        return self._renderers

    @renderers.setter
    def renderers(self, renderers: list[type[Renderer]]) -> None:
        self._renderers: list[type[Renderer]] = [OrcjitRenderer]
        self._renderers += [renderer for renderer in renderers if renderer is not OrcjitRenderer]
