"""What Numba uses of llvmlite's `ExecutionEngine`, on orcjit."""

from collections.abc import Callable, Mapping
from functools import cached_property
from typing import Any

import orcjit

from . import _target
from ._target import llvm


class Engine:
    """Compiles and links llvmlite's modules, and binds names by MCJIT's rules.

    As under MCJIT, no module is unloaded before its engine, since Numba gives bare addresses away.
    """

    machine_options: Mapping[str, Any]
    """The arguments that Numba made its target machine with."""
    on_failure: Callable[[set[str]], None]
    """Is told which functions a module that could not be linked has left undefined."""

    def __init__(self, module: Any, machine: Any, use_lmm: bool | None = None):
        self.target_data = machine.target_data
        # MCJIT's name for the modules that it owns. Tools read the IR of parallel loops from it.
        self._modules = {module}
        self._pending: list[Any] = []
        self._linked: list[orcjit.Module] = []
        self._addresses: dict[str, int] = {}
        self._options = orcjit.Options(share_weak=True, debug_info=True)

    # These two are made on first use: Numba's ahead-of-time compiler has an engine, and never uses it.
    @cached_property
    def compiler(self) -> orcjit.Compiler:
        return _target.compiler(self.machine_options)

    @cached_property
    def jit(self) -> orcjit.Jit:
        return orcjit.Jit(**self._options)

    def enable_jit_events(self) -> None:
        self._options["perf_map"] = True

    def set_object_cache(
        self, store: Callable[[Any, bytes], None], fetch: Callable[[Any], bytes | None]
    ) -> None:
        self._store, self._fetch = store, fetch

    def add_module(self, module: Any) -> None:
        """Linking waits, since Numba has yet to map the slots through which the module recurses."""
        self._modules.add(module)
        self._pending.append(module)

    def add_global_mapping(self, variable: Any, address: int) -> None:
        self._addresses[variable.name] = address

    def finalize_object(self) -> None:
        while self._pending:
            self._link(self._pending[0])

    def get_function_address(self, name: str) -> int:
        """Gives 0 for a name that no module exports."""
        if name not in self._addresses:
            for module in self._pending.copy():
                if name in _definitions(module):
                    self._link(module)
        return self._addresses.get(name, 0)

    get_global_value_address = get_function_address

    def _link(self, module: Any) -> None:
        self._pending.remove(module)
        try:
            code = self._fetch(module)
            if code is None:
                code = self.compiler.object(module.as_bitcode(), module.name)
                self._store(module, code)
            linked = self.jit.add(code, module.name, resolver=self._resolve)
        except BaseException:
            self.on_failure({name for name in _definitions(module) if name not in self._addresses})
            raise
        self._linked.append(linked)
        self._addresses.update((symbol.name, symbol.address) for symbol in linked.symbols())

    def _resolve(self, name: str) -> int | None:
        # llvmlite's table is read at each link, since a later `add_symbol` replaces an earlier one.
        return self._addresses.get(name) or llvm.address_of_symbol(name)


def _definitions(module: Any) -> set[str]:
    return {value.name for value in (*module.functions, *module.global_variables) if not value.is_declaration}
