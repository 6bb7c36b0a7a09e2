"""What `deltasweep.train`, `evaluate`, `compare` and `drift` return."""

import html
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import pandas as pd
from torch import Tensor

from deltasweep.api import own_loop
from deltasweep.api.model import TrainedModel, warn_of
from deltasweep.candidates.start import Start
from deltasweep.compare import comparison
from deltasweep.data.outputs import check_replaceable, save
from deltasweep.drift import summary
from deltasweep.errors import UserError
from deltasweep.findings import Finding
from deltasweep.network.module import Network
from deltasweep.study import answer, new_table, result
from deltasweep.study.result import TEST_FILE
from deltasweep.tracking.compared import facts_of
from deltasweep.tracking.promotion import Promotion


@dataclass(frozen=True, repr=False, kw_only=True)
class _Shown:
    """What all results have: a report, which a notebook shows, and predictions on the frame's own index."""

    index: pd.Index | None = None
    report: dict[str, bytes] = field(default_factory=dict)  # made when it is first needed

    def save_report(self, path: str | Path, *, overwrite: bool = False) -> Path:
        """Write the report as one HTML page. Only with `overwrite` does it replace a file that is not our own."""
        path = Path(path).expanduser()
        check_replaceable(path, overwrite)
        save([self._page()], path)
        return path

    def _repr_html_(self) -> str:
        """In a frame, so that the page's styles do not change the notebook's."""
        size = "width: 100%; height: 720px; border: 0; resize: vertical"
        page = html.escape(self._page().decode())
        return f'<iframe title="deltasweep report" sandbox style="{size}" srcdoc="{page}"></iframe>'

    def _page(self) -> bytes:
        from deltasweep.report.page import make_report

        assert isinstance(self, result.StudyResult | new_table.ScoredTable | answer.Answer)
        if not self.report:
            self.report.update(make_report(self))
        return self.report["report.html"]

    def _on_the_index(self, table: pd.DataFrame) -> pd.DataFrame:
        return table if self.index is None else table.set_axis(self.index[table["row"] - 1])


@dataclass(frozen=True, repr=False, kw_only=True)
class Result(_Shown, result.StudyResult):
    run_id: str | None = None  # in MLflow; None with track=False
    promotion: Promotion | None = None  # what became of the alias in `tracking.register`
    store_findings: list[Finding] = field(default_factory=list)  # about resuming, and the alias
    again: Callable[[Mapping[str, Any], Start], tuple["Result", list[Finding | str]]]  # runs on the same table

    def training_tensors(self) -> tuple[Tensor, Tensor]:
        """The encoded training rows and their labels, for a `Network` in your own loop. No test row is among them."""
        return own_loop.training_tensors(self._only)

    def with_network(self, network: Network, settings: Mapping[str, Any] | None = None) -> "Result":
        """A network that you trained on `training_tensors()`, as a model that is scored on this result's test rows.

        It is logged if this result was. `settings` are further keys, such as {"tracking.register": "mine"}.
        """
        start, keys = own_loop.as_a_start(self._only, network)
        scored, notices = self.again(keys | dict(settings or {}), start)
        warn_of(notices)
        return scored

    @property
    def findings(self) -> list[Finding]:
        return super().findings + self.store_findings

    @property
    def verdict(self) -> result.Verdict:
        """It begins with what `experiment=auto` chose, as the command's output does."""
        return result.Verdict("\n\n".join(filter(None, [self.ranking.jobs.why, super().verdict])))

    @property
    def model(self) -> TrainedModel:
        return TrainedModel.of(super().model, self.winners[0].training_rows, facts_of(self.winners[0]))

    @property
    def predictions(self) -> pd.DataFrame:
        """Each input row with the winner's out-of-fold or test prediction. A second file's are apart."""
        table = super().predictions
        if "file" in table:
            table = table[table["file"] != TEST_FILE].drop(columns="file")
        return self._on_the_index(table)

    @property
    def test_file_predictions(self) -> pd.DataFrame:
        """The same for the rows of `split.test_path`, by their place in that file."""
        table = super().predictions
        if "file" not in table:
            raise UserError("There is no second file. Name one with the setting split.test_path.")
        table = table[table["file"] == TEST_FILE].drop(columns="file")
        return table.set_axis(table["row"].to_numpy() - 1)


@dataclass(frozen=True, repr=False, kw_only=True)
class Evaluation(_Shown, new_table.ScoredTable):
    @property
    def predictions(self) -> pd.DataFrame:
        """Each labelled row with its prediction."""
        return self._on_the_index(super().predictions)


@dataclass(frozen=True, repr=False, kw_only=True)
class ComparisonResult(_Shown, comparison.Comparison):
    pass


@dataclass(frozen=True, repr=False, kw_only=True)
class DriftResult(_Shown, summary.Drift):
    pass
