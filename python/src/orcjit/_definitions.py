"""Keeps the values that a JIT has been given for as long as its code can use them."""

import atexit
import ctypes
from collections import deque
from contextlib import suppress
from typing import ClassVar

from ._native import Handle, library


class Definitions:
    """The values of one JIT. Its handle and those of its modules each refer to this object.

    A module stays loaded after its handle is freed while a thread has thread-local destructors in it. So
    when the last handle goes, the values move to `_pending`, and leave it once the library says that the
    JIT's last module has unloaded. That is checked whenever a JIT's last handle goes, and at exit.
    """

    _pending: ClassVar[deque[tuple[int | None, list[object]]]] = deque()
    # The module's globals may have been cleared by the time that `__del__` runs at exit.
    _library, _suppress = library, suppress

    def __init__(self) -> None:
        self.values: list[object] = []
        # A `Handle` would not do for the watch, since the cycle collector may finalise it first.
        self._watch = ctypes.c_void_p()

    def watch(self, jit: Handle) -> None:
        library.orcjit_jit_watch(jit, ctypes.byref(self._watch))

    def __del__(self) -> None:
        self._pending.append((self._watch.value, self.values))
        self.release_unused()

    @classmethod
    def release_unused(cls) -> None:
        # An entry is taken out while it is examined, since other threads and finalisers run this loop too.
        with cls._suppress(IndexError):
            for _ in range(len(cls._pending)):
                watch, values = cls._pending.popleft()
                if cls._library.orcjit_watch_in_use(watch):
                    cls._pending.append((watch, values))
                else:
                    cls._library.orcjit_watch_free(watch)


atexit.register(Definitions.release_unused)
# The main thread's destructors run after the interpreter has shut down, and may still use defined data.
ctypes.pythonapi.Py_IncRef(ctypes.py_object(Definitions._pending))
