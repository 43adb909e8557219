"""Everything that we replace in Numba, which has no plugins for its engine."""

from importlib import import_module
from typing import Any

import orcjit

from ._engine import Engine
from ._target import llvm

codegen: Any = import_module("numba.core.codegen")
config: Any = import_module("numba.core.config")
cpu_target: Any = import_module("numba.core.registry").cpu_target
compiler_lock: Any = import_module("numba.core.compiler_lock").global_compiler_lock

_stock_init = codegen.CPUCodegen._init
_stock_magic_tuple = codegen.CPUCodegen.magic_tuple
_stock_assembly = codegen.JITCodeLibrary.get_asm_str


def install() -> None:
    with compiler_lock:
        if codegen.CPUCodegen._init is _init:
            return
        _check_llvm()
        # Decorating a function makes the CPU target's code generator, but need not compile anything.
        context = vars(cpu_target).get("_toplevel_target_context")
        if context is not None and context.codegen()._engine._defined_symbols:
            raise RuntimeError(
                "Numba has compiled code with MCJIT already\n"
                "  help: call orcjit.numba.install() earlier, or run `python -m orcjit.numba SCRIPT`"
            )
        _search_process()
        codegen.ll, codegen.JitEngine = _Binding(), _JitEngine
        codegen.CPUCodegen._init, codegen.CPUCodegen.magic_tuple = _init, _magic_tuple
        codegen.JITCodeLibrary.get_asm_str = _assembly
        if context is not None:
            generator = context.codegen()
            # MCJIT owns the empty module and the target data, which Numba still refers to.
            generator._unused_engine = generator._engine
            generator._init(generator._llvm_module)


def cpu_engine() -> Engine:
    engine: Engine = cpu_target.target_context.codegen()._engine._ee
    return engine


def _check_llvm() -> None:
    theirs, ours = llvm.llvm_version_info[0], orcjit.Jit().host.llvm_version
    if theirs > int(ours.partition(".")[0]):
        raise RuntimeError(
            f"this Numba's llvmlite writes bitcode of LLVM {theirs}, which orcjit's LLVM {ours} cannot read\n"
            f"  help: install orcjit's wheel, or build it with LLVM {theirs}"
        )


def _search_process() -> None:
    """Makes llvmlite's `address_of_symbol` find the process's symbols, as creating an MCJIT does."""
    with llvm.ffi.OutputString() as message:
        if llvm.ffi.lib.LLVMPY_LoadLibraryPermanently(None, message):
            raise RuntimeError(str(message))


class _Binding:
    """`llvmlite.binding` as Numba's code generator sees it. Other users of llvmlite keep MCJIT."""

    create_mcjit_compiler = Engine

    def __getattr__(self, name: str) -> Any:
        return getattr(llvm, name)


class _JitEngine(codegen.JitEngine):  # type: ignore[misc]
    """Numba's wrapper of an engine, without the methods that it binds to MCJIT's."""

    def __init__(self, engine: Engine):
        super().__init__(engine)
        self.set_object_cache = engine.set_object_cache
        self.finalize_object = engine.finalize_object
        self.get_function_address = engine.get_function_address
        self.get_global_value_address = engine.get_global_value_address


def _init(generator: Any, module: Any) -> None:
    _stock_init(generator, module)
    engine: Engine = generator._engine._ee
    engine.machine_options = options = {"opt": config.OPT}
    generator._customize_tm_options(options)
    # Otherwise Numba would fill the slot of a recursive call to such a function with null.
    engine.on_failure = generator._rtlinker._defined.difference_update


def _magic_tuple(generator: Any) -> tuple[Any, ...]:
    """Gives our objects their own keys in Numba's cache, in plain data that stock Numba can unpickle.

    Neither engine can take the other's: MCJIT's are not position-independent, and are ELF even on
    Windows, and ours need their sections close together.
    """
    key: tuple[Any, ...] = _stock_magic_tuple(generator)
    engine = generator._engine._ee
    if not isinstance(engine, Engine):
        return key
    target = engine.compiler.target
    return (*key, f"orcjit {orcjit.__version__} {target.cpu} {target.features}")


def _assembly(library: Any) -> str:
    """Makes `inspect_asm` show the code that runs."""
    engine = library._codegen._engine._ee
    if not isinstance(engine, Engine):
        return str(_stock_assembly(library))
    library._sentry_cache_disable_inspection()
    return engine.compiler.assembly(library._final_module.as_bitcode(), library._final_module.name)
