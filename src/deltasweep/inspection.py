"""The first two stages alone: what a study would read, and how it would split it. This needs no PyTorch."""

import reprlib
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import pandas as pd

from deltasweep.checks import as_json, bullets, sentences, table_summary
from deltasweep.checks.cells import why_left_out
from deltasweep.data.columns import KINDS, kind_of
from deltasweep.data.columns.profile import is_among
from deltasweep.data.dataset import Dataset
from deltasweep.data.splits.rows import Index, Split
from deltasweep.data.two_files import TwoFiles
from deltasweep.findings import Finding
from deltasweep.portable.columns.base import Column
from deltasweep.settings import AUTO_KEYS, DEFAULTS, Settings
from deltasweep.settings.jobs import Jobs
from deltasweep.study.loading import Tables, checked, load, table_settings
from deltasweep.support.wording import as_text, count, listing


@dataclass(frozen=True, repr=False)
class Inspection:
    """Printed, it is what `deltasweep inspect` shows."""

    dataset: Dataset
    settings: Settings

    @cached_property
    def columns(self) -> pd.DataFrame:
        """A row for each feature: its kind, its number of missing values, and what it holds."""
        rows = [
            (column.name, column.kind, gaps, _in_words(kind_of(column).summary(known)) if len(known) else "nothing")
            for column, known, gaps in self._features()
        ]
        return pd.DataFrame(rows, columns=["column", "kind", "gaps", "holds"])

    @cached_property
    def left_out(self) -> dict[str, str]:
        """The table's other columns, apart from the target, with the reason why each is no feature."""
        dataset = self._first_file
        used = {column.name for column in (*dataset.schema.columns, *dataset.target_kind.columns)}
        return {name: self._why_left_out(name) for name in dataset.table.cells if name not in used}

    @property
    def target(self) -> dict[str, Any]:
        dataset = self._first_file
        summary = dataset.target_kind.summary(dataset.labels)
        return {"column": dataset.target.column, "task": dataset.target.kind, **summary}

    @property
    def split(self) -> dict[str, Any]:
        """The number of rows in each part."""
        parts = self._parts
        sizes = zip(parts.training[1:].sum(1).tolist(), parts.held_out[1:].sum(1).tolist(), strict=True)
        return {
            "train": {"rows": len(parts.train), **self._labels_of(parts.train)},
            "test": {"rows": len(parts.test), **self._labels_of(parts.test)},
            "folds": [{"training": training, "held_out": held_out} for training, held_out in sizes],
        }

    @property
    def findings(self) -> list[Finding]:
        return self.dataset.findings + self._parts.findings

    @property
    def notices(self) -> list[str]:
        """The findings in words."""
        return sentences(self.findings, cells=True)

    def to_dict(self) -> dict[str, Any]:
        """What --json prints: a run's data.json, with more about the columns and with the split."""
        columns = []
        for column, known, gaps in self._features():
            holds = kind_of(column).summary(known) if len(known) else {}
            columns.append({"name": column.name, "kind": column.kind, "gaps": gaps, **holds})
        more = {"columns": columns, "left_out": self.left_out, "split": self.split, "notices": self.notices}
        return table_summary(self.dataset) | more | {"findings": as_json(self.findings)}

    def choices(self, tables: Tables) -> dict[str, Any]:
        """The keys that read and split the table in this way, with nothing left to `auto`."""
        flat, target = self.settings.flat(), self.target
        keys = {key: flat[key] for key in flat if key.startswith(("data.", "split.")) and flat[key] != DEFAULTS[key]}
        keys |= {"data.target": flat["data.target"]} | {key: flat[key] or "none" for key in AUTO_KEYS}
        for name, kind in KINDS.items():
            if kind.key:
                keys[f"data.{kind.key}"] = [each.name for each in self.dataset.schema.columns if each.kind == name]
        if target["task"] != "survival":  # which has keys of its own
            keys["data.task"] = target["task"]
        if target.get("positive_class") and not self.settings.data.positive:
            keys["data.positive"] = [target["positive_class"]]

        first = self._first_file
        left_out = [finding.columns[0] for finding in first.findings if finding.code == "column_left_out"]
        dropping = keys | {"data.drop": [*flat["data.drop"], *left_out]}
        if left_out:  # such a column may still tell which rows are copies, and one that is dropped does not
            settings = self.settings.with_keys(dropping)
            again = checked(tables(settings.data), settings).dataset
            return dropping if again.digest == self.dataset.digest else keys
        return dropping

    def about_the_table(self) -> list[str]:
        rows = [[name, kind, f"{gaps:,}"] for name, kind, gaps, _ in self.columns.itertuples(index=False)]
        starts = as_text([["column", "kind", "gaps"], *rows], left=2).split("\n")
        lines = [*self.dataset.describe(), ""]
        lines += [f"{start}  {holds}" for start, holds in zip(starts, ["holds", *self.columns.holds], strict=True)]
        if self.left_out:
            lines += ["", as_text([["left out", "because"], *self.left_out.items()], left=2)]
        others = [finding for finding in self.dataset.findings if finding.code != "column_left_out"]
        return [*lines, *([""] if others else []), *bullets(others)]

    def about_the_split(self) -> list[str]:
        parts = self._parts
        line = f"Split: {count(len(parts.train), 'training row')} and {count(len(parts.test), 'test row')}"
        if parts.folds:
            training, held_out = _span(parts.training[1:].sum(1)), _span(parts.held_out[1:].sum(1))
            line += f"; {count(parts.folds, 'fold')}, each trained on {training} rows and scored on {held_out}"
        return ["", line, *bullets(parts.findings)]

    def __repr__(self) -> str:
        return "\n".join([*self.about_the_table(), *self.about_the_split()])

    @cached_property
    def _parts(self) -> Split:
        return self.dataset.split(self.settings.split, self.settings.split_seed)

    @property
    def _first_file(self) -> Dataset:
        """Without the rows of `split.test_path`, from which nothing is learnt."""
        return self.dataset.first if isinstance(self.dataset, TwoFiles) else self.dataset

    def _features(self) -> Iterator[tuple[Column, pd.Series, int]]:
        """Each with its values that are not missing, and the number of those that are."""
        features = self._first_file.features
        for column in self.dataset.schema.columns:
            known = features[column.name].dropna()
            yield column, known, len(features) - len(known)

    def _labels_of(self, rows: Index) -> dict[str, Any]:
        labels = self.dataset.labels[rows]
        return self.dataset.target_kind.summary(labels) if len(labels) else {}

    def _why_left_out(self, name: str) -> str:
        data, split = self.settings.data, self.settings.split
        single = {"data.weight": data.weight, "split.group": split.group, "split.time": split.time}
        for key, named in [*single.items(), *(("data.drop", dropped) for dropped in data.drop)]:
            if named and is_among(name, (named,)):
                return f"{key} names it"
        left_out = (finding for finding in self.dataset.findings if finding.code == "column_left_out")
        return next(why_left_out(finding) for finding in left_out if finding.columns == (name,))


def _in_words(summary: dict[str, Any]) -> str:
    match summary:
        case {"minimum": low, "median": median, "maximum": high, "unit": unit}:
            return f"{_number(low)} to {_number(high)}, median {_number(median)}" + (f", in {unit}" if unit else "")
        case {"levels": levels}:
            named = (f"{reprlib.repr(level)} ({rows:,})" for level, rows in levels.items())
            return f"{count(len(levels), 'level')}: {listing(named, 3)}"
        case {"answers": answers}:
            named = (f"{reprlib.repr(answer)} ({rows:,})" for answer, rows in answers.items())
            return f"{count(len(answers), 'answer')}: {listing(named, 3)}"
        case {"distinct": texts, "median_words": words}:
            return f"{count(texts, 'different text')}, a median of {words:g} words"
    return " to ".join(map(str, summary.values()))  # a range, as of dates


def _number(value: float) -> str:
    """In six digits, or in as many as it has before the point."""
    return f"{value:,.0f}" if 1e5 <= abs(value) < 1e15 else f"{value:.6g}"


def _span(sizes: Index) -> str:
    return " to ".join(f"{size:,}" for size in dict.fromkeys([sizes.min(), sizes.max()]))


def inspections(tables: Tables, jobs: Jobs) -> list[Inspection]:
    """One for each different table and split among the jobs."""
    datasets = load(tables, jobs, ())
    distinct = {(job.settings.data, job.settings.split, job.settings.split_seed): job.settings for job in jobs.listed}
    loaded = {settings: datasets[table_settings(settings)] for settings in distinct.values()}
    return [Inspection(dataset, settings.with_keys(decided)) for settings, (dataset, decided) in loaded.items()]
