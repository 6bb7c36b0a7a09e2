"""A column of sets of answers in the calculator and in ONNX, where a pattern finds each answer in the cell."""

import unicodedata
from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import Self

import numpy as np

from deltasweep.export.columns.base import ExportedColumn, InputGroup, Json, gap_flags
from deltasweep.export.columns.category import SPACE, literal
from deltasweep.export.graph import Graph
from deltasweep.portable.columns.answers import AnswersCoding


class ExportedAnswers(ExportedColumn[AnswersCoding]):
    onnx_type = np.object_

    @property
    def onnx_help(self) -> str:
        return f"Answers in any order, with {self.column.separator} between them, or an empty text for none."

    @cached_property
    def answers(self) -> dict[str, str]:
        """Those that some part has weights for, with their usual spellings."""
        known = sorted({answer for coding in self.codings for answer in coding.answers})
        return {answer: self.column.answers.get(answer, answer) for answer in known}

    @property
    def gap_cells(self) -> list[str]:
        return self.gap_words + [f"{number:g}" for number in self.gap_numbers]

    def field(self) -> Json:
        return {
            "answers": list(self.answers.items()),
            "separator": self.column.separator,
            "gap_words": self.gap_cells,
            "hint": f"Any of: {f'{self.column.separator} '.join(self.answers.values())}",
            "lines": 1,
        }

    @classmethod
    def onnx_read(cls, graph: Graph, columns: Sequence[Self], inputs: list[str]) -> str:
        """Flags: whether each column is empty, then whether each has an unseen answer, then each column's answers."""
        gaps, unseen, given = zip(*map(cls._flags, columns, [graph] * len(inputs), inputs), strict=True)
        return graph.side_by_side([*gaps, *unseen, *(flag for flags in given for flag in flags)])

    def _flags(self, graph: Graph, texts: str) -> tuple[str, str, list[str]]:
        def matches(pattern: str) -> str:
            return graph.op("RegexFullMatch", texts, pattern=f"(?is){pattern}")

        mark, blank = literal(self.column.separator), f"{SPACE}*"
        answers = [_any_of([key, usual, unicodedata.normalize("NFD", usual)]) for key, usual in self.answers.items()]
        is_gap = matches(f"(?:{SPACE}|{mark})*|{blank}{_any_of(self.gap_cells)}{blank}")
        known = f"{blank}(?:{'|'.join(answers)})?{blank}"
        has_unseen = graph.op("Not", graph.op("Or", is_gap, matches(f"{known}(?:{mark}{known})*")))
        given = [matches(f"(?:.*{mark})?{blank}{answer}{blank}(?:{mark}.*)?") for answer in answers]
        is_filled = graph.op("Not", is_gap)  # N/A may be an answer beside others
        return is_gap, has_unseen, [graph.op("And", is_filled, flag) for flag in given]

    @classmethod
    def onnx_gaps(cls, graph: Graph, columns: Sequence[Self], values: str) -> str:
        return graph.pick(values, list(range(len(columns))))

    @classmethod
    def onnx_doubts(cls, graph: Graph, columns: Sequence[Self], inputs: list[str], values: str) -> Iterator[str]:
        yield graph.pick(values, list(range(len(columns), 2 * len(columns))))

    @classmethod
    def onnx_encode(cls, graph: Graph, columns: Sequence[Self], encoder: int, values: str) -> Iterator[InputGroup]:
        start, flags = 2 * len(columns), graph.double(values)
        for n, column in enumerate(columns):
            coding = column.codings[encoder]
            places = {answer: place for place, answer in enumerate(column.answers, start)}
            start += len(places)
            if own := [places.pop(answer) for answer in coding.answers]:
                yield InputGroup(graph.pick(flags, own), [coding.column] * len(own))
            if coding.has_pool:
                others = graph.pick(flags, [len(columns) + n, *places.values()])
                yield InputGroup(graph.op("Min", graph.op("ReduceSum", others, [1]), 1.0), [coding.column])
            yield from gap_flags(graph, [coding], graph.pick(values, [n]))


def _any_of(texts: list[str]) -> str:
    return f"(?:{'|'.join(sorted(set(map(literal, texts))))})"
