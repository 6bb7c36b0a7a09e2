"""A column of free text, names or codes.

A text's terms are its words, its pairs of neighbouring words, and the pieces of three and four letters in its words.
Each known term has a short vector, and the sum of those makes the inputs. So no row ever takes a vocabulary's width.
"""

import hashlib
import re
import unicodedata
from array import array
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import NamedTuple, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from .. import UserError
from ..cells import Notation, written
from .base import Coding, Column, Doubt, Saved, Tensors, Values

LONGEST = 5000  # characters of a cell; the rest is not read
LETTERS = 20  # of a word, with a space on each side, from which pieces are taken
FARTHEST = 8.0  # standard deviations
# Thai, Lao, Myanmar, Khmer, kana and Chinese characters. No spaces part their words.
UNSPACED = "\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3040-\u30ff\u3400-\u9fff\U00020000-\U0003ffff"
_STANDS_ALONE = re.compile(f"[!?{UNSPACED}]")
# The calculator and the recipe for ONNX use these two patterns as they stand.
_PICTURE = "[\u2194\u2195\u2600-\u2767\u2b1b\U0001f300-\U0001faff]"
_TAGS = "[\U000e0020-\U000e007f]*"  # they make a black flag that of Wales, say
# A country's flag, a digit's key, or pictures with joiners between them.
EMOJI = f"([\U0001f1e6-\U0001f1ff]{{2}}|[0-9]\u20e3|{_PICTURE}(?:\u200d{_PICTURE})*{_TAGS})"
EMOJI_STYLE = "[\ufe0e\ufe0f\U0001f3fb-\U0001f3ff]"  # plain or coloured, and skin tones

Index = NDArray[np.integer]


class _Spacing(dict[int, str]):
    """For `str.translate`. Python's patterns know no Unicode categories, and their \\w lacks the vowels of Hindi."""

    def __missing__(self, code: int) -> str:
        character = chr(code)
        category = unicodedata.category(character)[0]
        if category == "S" or _STANDS_ALONE.match(character):
            self[code] = f" {character} "
        else:
            self[code] = character if category in "LMN" else " "
        return self[code]


_SPACING = _Spacing()


def words_of(text: str, whole_emoji: bool = True) -> str:
    """The words in lower case, with one space between them. A symbol, such as $ or an emoji, is a word too."""
    plain = unicodedata.normalize("NFKC", text[:LONGEST]).lower()
    parts = re.split(EMOJI, re.sub(EMOJI_STYLE, "", plain)) if whole_emoji and not plain.isascii() else [plain]
    parts[::2] = [part.translate(_SPACING) for part in parts[::2]]  # the emoji lie between these
    return " ".join(" ".join(parts).split())


def pieces_of(word: str) -> list[str]:
    letters = f" {word} "[:LETTERS]
    return [letters[start : start + size] for size in (3, 4) for start in range(len(letters) - size + 1)]


class Links(NamedTuple):
    """Which texts hold which words or pairs, or which words hold which pieces."""

    holders: Index
    held: Index

    def totals(self, vectors: NDArray[np.floating], holders: int) -> NDArray[np.float64]:
        """From (component, held) to (component, holder)."""
        return np.array([np.bincount(self.holders, each[self.held], holders) for each in vectors], dtype=np.float64)


class Tokens:
    """Those of some texts. A word or a pair counts once in a text."""

    def __init__(self, texts: Sequence[str]) -> None:
        self.words, in_texts = _numbered(text.split() for text in texts)
        self.pieces, self.piece_links = _numbered(pieces_of(word) for word in self.words.tolist())
        rows, words = in_texts
        self.lengths = np.bincount(rows, minlength=len(texts))
        self.word_links = _once(rows, words, len(self.words))

        follows = rows[1:] == rows[:-1]
        size = max(len(self.words), 1)
        pairs, distinct = pd.factorize(words[:-1][follows].astype(np.int64) * size + words[1:][follows])
        self.firsts, self.seconds = np.divmod(distinct, size)  # the words of each pair
        self.pair_links = _once(rows[1:][follows], pairs, len(distinct))
        self.totals: dict[str, NDArray[np.float64]] = {}  # by the digest of each lexicon that has asked


def _numbered(lists: Iterable[list[str]]) -> tuple[pd.Index, Links]:
    """The distinct items of the lists, and where each occurs, in order."""
    numbers: dict[str, int] = {}
    held, lengths = array("i"), []
    for items in lists:
        held.extend([numbers.setdefault(item, len(numbers)) for item in items])
        lengths.append(len(items))
    holders = np.repeat(np.arange(len(lengths), dtype=np.int32), lengths)
    return pd.Index(list(numbers), dtype=object), Links(holders, np.asarray(held))


def _once(holders: Index, held: Index, size: int) -> Links:
    links = pd.unique(holders.astype(np.int64) * size + held)
    return Links(*(each.astype(np.int32) for each in np.divmod(links, max(size, 1))))


_recent_terms = lru_cache(maxsize=8)(Tokens)  # the parts of a bag or a blend all ask about the same texts


def too_long(name: str, cells: pd.Series) -> Iterator[Doubt]:
    long = np.array([len(str(cell)) > LONGEST and len(written(cell)) > LONGEST for cell in cells.tolist()], bool)
    if long.any():
        yield Doubt(long, f"text cut short: {name}", "long_text", (name,), {"longest": LONGEST})


def _terms_of(column: pd.Series | pd.Categorical) -> tuple[Index, Tokens]:
    """Each row's place among the distinct texts, and their terms."""
    rows, texts = pd.factorize(column)
    return rows, _recent_terms((*texts.tolist(), ""))  # the last stands for a missing value


@dataclass(frozen=True, eq=False)
class Lexicon:
    """The known terms: words, then pairs, then pieces."""

    words: pd.Index
    pairs: NDArray[np.int64]  # the first word's place times the number of words, plus the second's
    pieces: pd.Index
    vectors: NDArray[np.float32]  # (component, term). The first component is the square of the term's weight.

    def places(self, terms: Tokens) -> tuple[Index, Index, Index]:
        """Of the distinct words, pairs and pieces among the known ones, or -1."""
        words = self.words.get_indexer(terms.words)
        firsts, seconds = words[terms.firsts], words[terms.seconds]
        keys = np.where((firsts < 0) | (seconds < 0), -1, firsts * len(self.words) + seconds)
        pairs, pieces = pd.Index(self.pairs).get_indexer(keys), self.pieces.get_indexer(terms.pieces)
        pairs[pairs >= 0] += len(self.words)
        pieces[pieces >= 0] += len(self.words) + len(self.pairs)
        return words, pairs, pieces

    def totals(self, terms: Tokens) -> NDArray[np.float64]:
        """Shape (component, text): the sum of the vectors. The first is 0 for a text with no known term."""
        if self.digest not in terms.totals:
            vectors = np.pad(self.vectors, ((0, 0), (0, 1)))  # the last is for what is not known
            words, pairs, pieces = self.places(terms)
            of_words = vectors[:, words] + terms.piece_links.totals(vectors[:, pieces], len(words))
            total = terms.word_links.totals(of_words, len(terms.lengths))
            total += Links(terms.pair_links.holders, pairs[terms.pair_links.held]).totals(vectors, len(terms.lengths))
            terms.totals[self.digest] = total
        return terms.totals[self.digest]

    def sums(self, terms: Tokens) -> NDArray[np.float64]:
        """Shape (text, component): the sum of the vectors, over the root of the sum of the squared weights."""
        total = self.totals(terms)
        sums: NDArray[np.float64] = (total[1:] / np.sqrt(np.maximum(total[0], 1))).T
        return sums

    def tensors(self) -> Tensors:
        words, pieces = (np.frombuffer("\n".join(each).encode(), np.uint8) for each in (self.words, self.pieces))
        return {"words": words, "pairs": self.pairs, "pieces": pieces, "vectors": np.ascontiguousarray(self.vectors)}

    @cached_property
    def digest(self) -> str:
        content = b"".join(tensor.tobytes() for tensor in self.tensors().values())
        return hashlib.sha256(content).hexdigest()[:16]

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Lexicon) and self.digest == other.digest


@dataclass(frozen=True)
class TextCoding(Coding):
    """Its inputs are the lexicon's sums and the logarithm of the number of words, centred and scaled."""

    column: str
    lexicon: Lexicon
    scores: int  # the first sums, which predict the target; the others are topics
    centers: list[float]
    scales: list[float]
    flag_gaps: bool

    @staticmethod
    def read(column: Column, cells: pd.Series, notation: Notation) -> pd.Categorical:
        """Each cell's words. A cell without any is a missing value."""
        distinct = column.distinct(cells, notation)
        if column.as_written and cells.dtype.kind in "iuf" and len(distinct.cells):
            raise UserError(
                f"Column {column.name!r} holds codes, but they arrived as numbers, which lose zeros. Give them as "
                "text: read the file with dtype=str, or send a server JSON with the codes in quotes."
            )
        texts = [words_of(written(cell), column.whole_emoji) or None for cell in distinct.cells.tolist()]
        return pd.Categorical(pd.array(texts, dtype="str")).take(distinct.codes, allow_fill=True)

    @classmethod
    def doubts(cls, column: Column, codings: Sequence[Self], cells: pd.Series, values: Values) -> Iterator[Doubt]:
        name = column.name
        yield from too_long(name, cells)
        rows, terms = _terms_of(values[name])
        known = sum((coding.lexicon.totals(terms)[0] for coding in codings), np.zeros(1))
        strange = (known[rows] == 0) & (rows >= 0)
        if strange.any() and any(len(coding.lexicon.pieces) for coding in codings):
            example = str(cells[strange].iloc[0])[:40]
            yield Doubt(strange, f"unknown words: {name}", "unknown_words", (name,), {"cells": [example]}, name)

    @property
    def width(self) -> int:
        return len(self.centers) + self.flag_gaps

    def inputs(self, features: pd.DataFrame) -> NDArray[np.float64]:
        rows, terms = _terms_of(features[self.column])
        by_row: NDArray[np.float64] = self.standardised(self.lexicon.sums(terms), terms.lengths)[rows]
        return by_row

    def standardised(self, sums: NDArray[np.floating], lengths: Index) -> NDArray[np.float64]:
        values = np.column_stack([sums, np.log1p(lengths)])
        inputs: NDArray[np.float64] = ((values - self.centers) / self.scales).clip(-FARTHEST, FARTHEST)
        inputs[lengths == 0] = 0  # a missing value is the mean training text
        return np.column_stack([inputs, lengths == 0]) if self.flag_gaps else inputs

    def saved(self, tensors: Tensors) -> Saved:
        """Codings with equal lexicons share their tensors."""
        digest = self.lexicon.digest
        tensors |= {f"lexicons.{digest}.{name}": tensor for name, tensor in self.lexicon.tensors().items()}
        return vars(self) | {"lexicon": digest}

    @classmethod
    def restored(cls, saved: Saved, tensors: Tensors) -> Self:
        prefix = f"lexicons.{saved['lexicon']}"
        words, pieces = (tensors[f"{prefix}.{name}"].tobytes().decode().splitlines() for name in ("words", "pieces"))
        pairs, vectors = tensors[f"{prefix}.pairs"], tensors[f"{prefix}.vectors"]
        lexicon = Lexicon(pd.Index(words, dtype=object), pairs, pd.Index(pieces, dtype=object), vectors)
        fields: Saved = saved | {"lexicon": lexicon}
        fields.pop("fewest_rows", None)  # of format 3
        return cls(**fields)
