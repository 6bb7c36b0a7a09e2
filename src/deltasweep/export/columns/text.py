"""A column of text in the calculator and in ONNX. Both hold only the terms of at least `encode.min_count` rows."""

import math
from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import Any, Self

import numpy as np

from deltasweep.export.columns.base import ExportedColumn, InputGroup, Json, gap_flags, packed
from deltasweep.export.graph import Graph
from deltasweep.portable.columns.text import (
    EMOJI,
    EMOJI_STYLE,
    FARTHEST,
    LETTERS,
    LONGEST,
    UNSPACED,
    Lexicon,
    TextCoding,
)

_LONG = math.log1p(5)  # a text of more than five words gets a taller box
_NOT_WORDS = rf"(?s).*(\p{{Lu}}|[^\P{{P}}!?{UNSPACED}]).*"  # a capital, or punctuation that `words` drops
_NOTHING = r"[^\s\S]"  # a pattern for a model that reads no emoji whole


def _recipe(emoji: str, emoji_style: str) -> str:
    return f"""The text's words in lower case, with spaces between them. In Python:
import re, unicodedata
def words(text):
    plain = unicodedata.normalize("NFKC", " ".join(text.split())[:{LONGEST}]).lower()
    spaced = ""
    for match in re.finditer({f"{emoji}|."!a}, re.sub({emoji_style!a}, "", plain)):
        c, category = match[0], unicodedata.category(match[0][0])[0]
        if match.lastindex or category == "S" or re.match({f"[!?{UNSPACED}]"!a}, c):
            spaced += " " + c + " "
        else:
            spaced += c if category in "LMN" else " "
    return " ".join(spaced.split())
"""


class ExportedText(ExportedColumn[TextCoding]):
    onnx_type = np.object_

    @property
    def onnx_help(self) -> str:
        gaps = [word for word in self.gap_words if word] + [f"{number:g}" for number in self.gap_numbers]
        about_gaps = f"# Give an empty text for a missing value, and for these cells in any case: {', '.join(gaps)}"
        return _recipe(**self._patterns) + about_gaps

    @property
    def _patterns(self) -> dict[str, str]:
        emoji, style = (EMOJI, EMOJI_STYLE) if self.column.whole_emoji else (_NOTHING, _NOTHING)
        return {"emoji": emoji, "emoji_style": style}

    @cached_property
    def lexicons(self) -> dict[str, Lexicon]:
        return {coding.lexicon.digest: coding.lexicon for coding in self.codings}

    def field(self) -> Json:
        return {
            "gap_words": self.gap_words,
            "gap_numbers": [number for number in self.gap_numbers if math.isfinite(number)],
            "lexicons": {digest: _described(lexicon) for digest, lexicon in self.lexicons.items()},
            "longest": LONGEST,
            "letters": LETTERS,
            "unspaced": UNSPACED,
            **self._patterns,
            "hint": "Any text",
            "lines": 3 if self.codings[0].centers[-1] > _LONG else 1,
        }

    def coding(self, coding: TextCoding) -> Json:
        return super().coding(coding) | {"lexicon": coding.lexicon.digest, "farthest": FARTHEST}

    @classmethod
    def onnx_read(cls, graph: Graph, columns: Sequence[Self], inputs: list[str]) -> str:
        """Three runs of values side by side, where the other kinds have one.

        First comes each column's log(1 + words), then the weight of each column's known terms, and then the
        `Lexicon.sums` of each lexicon of each column.
        """
        lengths, weights, sums = [], [], []
        for column, texts in zip(columns, inputs, strict=True):
            terms = _GraphTokens(graph, texts, list(column.lexicons.values()))
            totals = [(terms.totals(lexicon), len(lexicon.vectors)) for lexicon in column.lexicons.values()]
            lengths.append(terms.log_lengths)
            weights.append(graph.op("Sum", *(graph.pick(total, [0]) for total, _ in totals)))
            sums += [_sums(graph, total, components) for total, components in totals if components > 1]
        return graph.op("Concat", *lengths, *weights, *sums, axis=1)

    @classmethod
    def onnx_gaps(cls, graph: Graph, columns: Sequence[Self], values: str) -> str:
        return graph.op("Equal", graph.pick(values, list(range(len(columns)))), 0.0)

    @classmethod
    def onnx_doubts(cls, graph: Graph, columns: Sequence[Self], inputs: list[str], values: str) -> Iterator[str]:
        for n, column in enumerate(columns):
            if any(len(lexicon.pieces) for lexicon in column.lexicons.values()):
                has_words = graph.op("Greater", graph.pick(values, [n]), 0.0)
                yield graph.op("And", has_words, graph.op("Equal", graph.pick(values, [len(columns) + n]), 0.0))

    @classmethod
    def onnx_encode(cls, graph: Graph, columns: Sequence[Self], encoder: int, values: str) -> Iterator[InputGroup]:
        start = 2 * len(columns)
        for length, column in enumerate(columns):
            coding = column.codings[encoder]
            places = {}
            for digest, lexicon in column.lexicons.items():
                places[digest] = range(start, start + len(lexicon.vectors) - 1)
                start += len(places[digest])
            own = graph.pick(values, [*places[coding.lexicon.digest], length])
            z = graph.op("Div", graph.op("Sub", own, graph.floats(coding.centers)), graph.floats(coding.scales))
            is_gap = graph.op("Equal", graph.pick(values, [length]), 0.0)
            inputs = graph.op("Where", is_gap, 0.0, graph.op("Clip", z, -FARTHEST, FARTHEST))
            yield InputGroup(inputs, [coding.column] * len(coding.centers))
            yield from gap_flags(graph, [coding], is_gap)


def _sums(graph: Graph, total: str, components: int) -> str:
    size = graph.op("Sqrt", graph.op("Max", graph.pick(total, [0]), 1.0))
    return graph.op("Div", graph.pick(total, list(range(1, components))), size)


def _described(lexicon: Lexicon) -> Json:
    terms = {"words": lexicon.words.tolist(), "pairs": lexicon.pairs.tolist(), "pieces": lexicon.pieces.tolist()}
    return terms | {"components": len(lexicon.vectors), "vectors": packed(lexicon.vectors.T)}


class _GraphTokens:
    """The `Tokens` of `portable.columns.text`, as operators. A place is an index into an array of distinct terms."""

    def __init__(self, graph: Graph, texts: str, lexicons: list[Lexicon]) -> None:
        self._graph, op = graph, graph.op
        padded = op("StringConcat", op("StringConcat", _text("_ "), texts), _text(" _"))  # so that every row has a pair
        words, counts = graph.ops("StringSplit", 2, padded)
        is_raw = op("RegexFullMatch", texts, pattern=_NOT_WORDS)
        zeros = graph.refusing(is_raw, "A text has capitals or punctuation. Give its words, as the metadata says.")
        self.log_lengths = op("Unsqueeze", op("Log", op("Add", graph.double(op("Sub", counts, 1)), zeros)), [1])

        self._words, _, places = graph.ops("Unique", 3, op("Reshape", words, [-1]))
        self._places = op("Reshape", places, op("Shape", words))  # (row, word), among the distinct words
        self._rows = op("Size", texts)
        letters = sorted({letter for lexicon in lexicons for piece in lexicon.pieces for letter in piece})
        self._alphabet = {letter: code for code, letter in enumerate(letters, 1)}
        self._base = len(letters) + 1
        self._pieces = self._piece_keys()

    def totals(self, lexicon: Lexicon) -> str:
        """`Lexicon.totals`, of shape (row, component). An unknown term gets a last vector, which is all zeros."""
        graph, op = self._graph, self._graph.op
        components, unknown = lexicon.vectors.shape
        vectors = graph.double(np.pad(lexicon.vectors.T, ((0, 1), (0, 0))))
        words = graph.look_up(self._words, ["_", *lexicon.words], [unknown, *range(len(lexicon.words))], unknown)

        first_piece = unknown - len(lexicon.pieces)
        keys = [self._key(piece) for piece in lexicon.pieces]
        pieces = graph.look_up(self._pieces, [*keys, -1], range(first_piece, unknown + 1), unknown)
        of_pieces = op("ReduceSum", op("Gather", vectors, pieces), [1], keepdims=0)
        of_words = op("Add", op("Gather", vectors, words), of_pieces)

        # A pair's key is its first word's place times the number of words, plus the second's, as in `Lexicon.pairs`.
        known = op("Gather", words, self._places)
        known = op("Where", op("Equal", known, unknown), -(unknown**2) - 1, known)  # no pair has a key below 0
        firsts, seconds = op("Slice", known, [0], [-1], [1]), op("Slice", known, [1], [2**62], [1])
        pair_keys = op("Add", op("Mul", firsts, max(len(lexicon.words), 1)), seconds)
        places = [*range(len(lexicon.words), first_piece), unknown]
        pairs = graph.look_up(pair_keys, [*lexicon.pairs.tolist(), -1], places, unknown)

        total = op("Expand", 0.0, op("Concat", op("Unsqueeze", self._rows, [0]), [components], axis=0))
        total = self._add_once(total, self._places, of_words)
        return self._add_once(total, pairs, vectors)

    def _add_once(self, total: str, places: str, vectors: str) -> str:
        """Adds to each row the vectors at its places. A place that comes twice in a row counts once."""
        op = self._graph.op
        size = op("Gather", op("Shape", vectors), 0)
        rows = op("Unsqueeze", op("Range", 0, self._rows, 1), [1])
        # row * size + place holds both in one number, so that `Unique` drops the repeats within each row.
        links = op("Unique", op("Reshape", op("Add", op("Mul", rows, size), places), [-1]))
        rows, places = op("Div", links, size), op("Mod", links, size)
        return op("ScatterND", total, op("Unsqueeze", rows, [1]), op("Gather", vectors, places), reduction="add")

    def _key(self, piece: str) -> int:
        """ONNX cannot cut a piece out of a word. So a piece is known by a number, whose digits are its letters' codes.

        With the alphabet a=1 to i=9, the base is 10 and "bad" is 1214. The leading 1 shows the piece's length.
        """
        key = 1
        for letter in piece:
            key = key * self._base + self._alphabet[letter]
        return key

    def _piece_keys(self) -> str:
        """`_key` of each run of three or four letters in each word, of shape (distinct word, piece)."""
        op = self._graph.op
        spaced = op("StringConcat", op("StringConcat", _text(" "), self._words), _text(" "))
        codes = self._graph.side_by_side([self._letter_codes(spaced, position) for position in range(LETTERS)])
        keys = []
        for length in (3, 4):
            pieces = LETTERS - length + 1
            key: Any = 1
            for n in range(length):
                nth_letters = op("Slice", codes, [n], [n + pieces], [1])  # of all the pieces at once
                key = op("Add", op("Mul", key, self._base), nth_letters)
            keys.append(key)
        return op("Concat", *keys, axis=1)

    def _letter_codes(self, words: str, position: int) -> str:
        """The code of each word's letter at this position, or 0 if it has none of the alphabet there.

        ONNX can only say whether a word matches a pattern. So we ask whether the letter is one of those whose
        code has the bit 1, then the bit 2, then 4, and add up the bits.
        """
        op = self._graph.op
        codes = op("Expand", 0, op("Shape", words))
        for power in range(len(self._alphabet).bit_length()):
            bit = 2**power
            letters = "".join(f"\\x{{{ord(letter):x}}}" for letter, code in self._alphabet.items() if code & bit)
            has_bit = op("RegexFullMatch", words, pattern=f"(?s).{{{position}}}[{letters}].*")
            codes = op("Where", has_bit, op("Add", codes, bit), codes)
        return codes


def _text(text: str) -> Any:
    """A constant, where a plain string would name a value."""
    return np.array([text], dtype=object)
