"""The kinds of column. Each is a subclass of `Coding`, which reads cells and turns them into a network's inputs."""

from .base import Coding
from .category import CategoryCoding
from .date import DateCoding
from .number import NumberCoding
from .text import TextCoding

KINDS: dict[str, type[Coding]] = {
    "number": NumberCoding,
    "category": CategoryCoding,
    "date": DateCoding,
    "text": TextCoding,
}
