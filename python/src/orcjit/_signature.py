"""A function's type, as the library prints it."""

import re
from dataclasses import dataclass
from typing import NamedTuple, Self

_SIGNATURE = re.compile(
    r"\s*(?:(?P<convention>\w*cc\d*) )?(?P<result>.*?)\s*\((?P<parameters>.*)\)\s*", re.DOTALL
)
_ATTRIBUTE = re.compile(r"\s+(signext|zeroext|byval|sret|inalloca|nest|swiftself|swifterror|swiftasync)\b")
_NARROW = {"i1": "i1 zeroext", "i8": "i8 signext", "i16": "i16 signext"}


class Value(NamedTuple):
    """A parameter or a result: its type, and the attributes that change how it is passed."""

    type: str
    attributes: tuple[str, ...] = ()

    @classmethod
    def parse(cls, text: str) -> Self:
        return cls(_ATTRIBUTE.sub("", text).strip(), tuple(_ATTRIBUTE.findall(text)))

    def __str__(self) -> str:
        return " ".join((self.type, *self.attributes))


def split(text: str) -> list[str]:
    """Splits a list of types at the commas that are in no struct."""
    parts: list[str] = []
    for piece in text.split(",") if text.strip() else ():
        if parts and parts[-1].count("{") > parts[-1].count("}"):
            parts[-1] += f",{piece}"
        else:
            parts.append(piece.lstrip())
    return parts


@dataclass(frozen=True)
class Signature:
    """The parts of text such as `fastcc i1 zeroext (ptr, i8 signext)`. A last parameter may be `...`."""

    convention: str
    result: Value
    parameters: tuple[Value, ...]

    @classmethod
    def parse(cls, text: str) -> Self:
        match = _SIGNATURE.fullmatch(text)
        assert match, "the library has printed or accepted the text"
        parameters = tuple(map(Value.parse, split(match["parameters"])))
        return cls(match["convention"] or "", Value.parse(match["result"]), parameters)

    def for_library(self) -> str:
        """As the library takes a signature, in which every narrow integer says how it is extended."""
        result, *parameters = (
            _NARROW.get(str(value), str(value)) for value in (self.result, *self.parameters)
        )
        return f"{self.convention} {result} ({', '.join(parameters)})".lstrip()
