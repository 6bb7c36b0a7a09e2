"""What a check is, and how a finding becomes words."""

from collections import defaultdict
from collections.abc import Callable, Iterable
from string import Formatter
from typing import Any, Literal, TypeVar

from deltasweep.baselines import BASELINE_LABELS
from deltasweep.findings import Finding, Keys
from deltasweep.metrics.definitions import label_of
from deltasweep.support.wording import count, figure, joined, listing, override

Stage = Literal["table", "scores", "result"]
Check = TypeVar("Check", bound=Callable[..., Iterable[Finding]])
Sentence = str | Callable[[Finding], str]  # a template for `fill`, or a function where the words vary too much
Sentences = dict[str, Sentence]  # by code

CHECKS: dict[tuple[Stage, str | None], list[Callable[..., Iterable[Finding]]]] = defaultdict(list)


def check(stage: Stage, task: str | None = None) -> Callable[[Check], Check]:
    """Marks a function that yields what it finds at that stage, for every task or for the one named.

    At `table` it is given the `Dataset` and its `data` and `split` settings, and may act or stop (study/loading.py).
    At `scores` it is given the `ScoredRows` of a winner or of `evaluate`, and at `result` the winner's `Fit`.
    """

    def add(function: Check) -> Check:
        CHECKS[stage, task].append(function)
        return function

    return add


def fill(template: str, finding: Finding) -> str:
    """A template names the finding's values, and may also use {column}, {columns}, {fix} and {undo}."""
    names = [repr(name) for name in finding.columns]
    fields = {"column": listing(names[:1]), "columns": listing(names, 5)}
    fields |= {"fix": typed(finding.fix), "undo": typed(finding.undo)}
    return _Styles().vformat(template, (), {**fields, "cells": [], **finding.values})


def typed(settings: Keys) -> str:
    """As on the command line."""
    return " ".join(override(key, value) for key, value in settings.items())


class _Styles(Formatter):
    """Besides Python's own: {rows:count row} is `3 rows`, and {score:figure}, {words:quoted} and {names:joined}.

    {metric:label} and {baseline:label} turn a name into words.
    {cells:examples 3} is ` (such as 'a', 'b', 'c')`, or nothing where the sentence is to be stored.
    """

    def format_field(self, value: Any, format_spec: str) -> str:
        match format_spec.split(maxsplit=1):
            case ["count", noun]:
                return count(value, noun)
            case ["figure"]:
                return figure(value)
            case ["label"]:
                return BASELINE_LABELS.get(value) or label_of(value)
            case ["quoted"]:
                return listing(map(repr, value), 5)
            case ["joined"]:
                return joined(value)
            case ["listing", most]:
                return listing(value, int(most))
            case ["examples", most]:
                return f" (such as {listing(map(_quoted, value), int(most))})" if value else ""
        return format(value, format_spec)


def _quoted(cell: str | list[str]) -> str:
    """A list holds the spellings of one word."""
    return repr(cell) if isinstance(cell, str) else " / ".join(map(repr, cell[:4]))
