from collections.abc import Callable
from typing import Any, final

@final
class Function:
    def __init__(
        self,
        name: str,
        signature: str,
        address: int,
        owner: object,
        thunk: int,
        parameters: list[tuple[str, int, int, float]],
        results: list[str],
        returns_struct: bool,
        pointee: Callable[[object], int | None],
    ) -> None: ...
    def __call__(self, *arguments: Any) -> Any: ...
    @property
    def name(self) -> str: ...
    @property
    def signature(self) -> str: ...
    @property
    def address(self) -> int: ...

def resolver(function: Callable[[str], int]) -> tuple[int, int, int]: ...
