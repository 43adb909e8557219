"""What can go wrong."""

from enum import IntEnum


class ErrorKind(IntEnum):
    """The `ORCJIT_ERROR_` constants of orcjit.h, which describes them."""

    OTHER = 1
    INTERNAL = 2
    ARGUMENT = 3
    OPTION = 4
    IO = 5
    FORMAT = 6
    PARSE = 7
    INVALID = 8
    WRONG_TARGET = 9
    COMPILE = 10
    MISSING_SYMBOLS = 11
    LINK = 12
    MEMORY = 13
    NOT_FOUND = 14
    SIGNATURE = 15
    MISSING_FEATURES = 16
    CONSTRUCTORS_PENDING = 17
    DEFINE = 18
    LIBRARY = 19
    UNAVAILABLE = 20


class Error(Exception):
    """Why a call failed. The JIT is still usable afterwards."""

    __module__ = "orcjit"

    kind: ErrorKind
    symbols: tuple[str, ...]
    """The symbols that the error is about, such as every missing one."""

    def __init__(self, message: str, kind: ErrorKind = ErrorKind.OTHER, symbols: tuple[str, ...] = ()):
        super().__init__(message)
        self.kind, self.symbols = kind, symbols


class NotFoundError(Error, KeyError):
    """The failure of `module["name"]`, which callers may also catch as they would a mapping's."""

    # `KeyError` would print the message's `repr`.
    __str__ = Error.__str__
