"""Runs a function at the right moment: once a package is imported, or as a child process starts."""

import functools
import multiprocessing
import sys
from collections.abc import Callable, Sequence
from importlib.machinery import ModuleSpec
from multiprocessing import spawn
from types import ModuleType
from typing import Any


def after_import(package: str, action: Callable[[], None]) -> None:
    """Calls `action` as the last step of importing `package`, or now if it has been imported."""
    if package in sys.modules:
        action()
    else:
        sys.meta_path.insert(0, _Watcher(package, action))


class _Watcher:
    """A finder that adds a step to the loader that the finders after it choose."""

    def __init__(self, package: str, action: Callable[[], None]):
        self._package, self._action = package, action

    def find_spec(
        self, name: str, path: Sequence[str] | None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        if name != self._package:
            return None
        later = sys.meta_path[sys.meta_path.index(self) + 1 :]
        spec = next(filter(None, (finder.find_spec(name, path, target) for finder in later)), None)
        # The watcher stays until the package runs, since a program may only be asking whether it exists.
        if spec is not None and spec.loader is not None:
            spec.loader.exec_module = functools.partial(self._execute, spec.loader.exec_module)  # type: ignore[method-assign]
        return spec

    def _execute(self, execute: Callable[[ModuleType], None], module: ModuleType) -> None:
        execute(module)
        if module.__name__ == self._package and self in sys.meta_path:
            self._action()
            sys.meta_path.remove(self)


class _Call:
    """Makes a call when it is unpickled."""

    def __init__(self, function: Callable[..., object], *arguments: object):
        self._call = function, arguments

    def __reduce__(self) -> tuple[Any, ...]:
        return self._call


@functools.cache
def pass_on_to_children(action: Callable[[], None]) -> None:
    """Makes children of `multiprocessing` that are not forks of this process call `action` first.

    The preparation data is the only thing that a child unpickles before it imports the main module.
    """
    get_data = spawn.get_preparation_data

    def get_preparation_data(name: str) -> dict[str, Any]:
        data = get_data(name)
        # The child needs our `sys.path` to find `action`.
        steps = _Call(spawn.prepare, {"sys_path": data["sys_path"]}), _Call(action)
        return {**data, __name__: steps}

    spawn.get_preparation_data = get_preparation_data

    if "forkserver" in multiprocessing.get_all_start_methods():
        from multiprocessing import forkserver

        # The server gets no preparation data, so the main module is left for each child to import.
        preloaded = forkserver._forkserver._preload_modules  # type: ignore[attr-defined]
        forkserver.set_forkserver_preload([name for name in preloaded if name != "__main__"])
