"""Functions whose bodies can be swapped."""

from ctypes import byref, c_void_p
from typing import Any

from . import _function
from ._module import Module
from ._native import Handle, library, text


class Replaced:
    """A body that has been replaced. It stays loaded as long as its function, unless `unload` is called."""

    def __init__(self, handle: Handle):
        self._handle = handle

    def unload(self) -> None:
        """Lets go of the body. Every call that began before it was replaced must have ended."""
        library.orcjit_replaced_unload(self._handle.take())


class Replaceable:
    """A function whose body can be swapped while other threads call it. It lives while this or a caller does."""

    def __init__(self, handle: Handle, name: str, signature: str):
        self._handle, address = handle, c_void_p()
        library.orcjit_replaceable_function(handle, byref(address))
        self.function = _function.make(name, signature, address.value or 0, handle)
        """Always calls the current body."""

    def __call__(self, *arguments: Any) -> Any:
        return self.function(*arguments)

    def replace(self, module: Module, body: str) -> Replaced:
        """Makes every call that begins from now on run the function `body`, of `module`."""
        old = Handle(library.orcjit_replaced_free, keep=self._handle)
        library.orcjit_replaceable_replace(self._handle, module._handle, text(body), old.out)
        return Replaced(old)
