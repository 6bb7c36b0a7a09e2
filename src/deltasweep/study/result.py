"""What a study gives back, and its predictions.csv."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from deltasweep.candidates.leaderboard import Leaderboard
from deltasweep.data.two_files import TwoFiles
from deltasweep.errors import UserError
from deltasweep.findings import Finding, reasons_in
from deltasweep.portable.model import Model
from deltasweep.study.winner import Winner


class Verdict(str):
    """Text that a notebook shows as the terminal does, without quotes."""

    def __repr__(self) -> str:
        return str(self)


@dataclass(frozen=True, repr=False)
class StudyResult:
    ranking: Leaderboard
    winners: list[Winner]  # one for each table and split that has a winner

    @property
    def has_one_winner(self) -> bool:
        return self.ranking.cohorts == 1

    @property
    def preset(self) -> str | None:
        """The settled `experiment`. None where the jobs have several."""
        return self.ranking.jobs.preset

    @property
    def metrics(self) -> dict[str, float]:
        """The winner's, by their MLflow names."""
        return self._only.metrics

    @property
    def model(self) -> Model:
        return self._only.model

    @property
    def tables(self) -> dict[str, pd.DataFrame]:
        """The evidence about the winner, such as `scores`, `calibration` and `subgroups`."""
        return self._only.tables

    @property
    def findings(self) -> list[Finding]:
        """What was noticed about the table, the split, the training and the result. Each has a stable `code`."""
        return [finding for winner in self.winners for finding in winner.findings] + self.ranking.findings

    @property
    def passed(self) -> bool:
        """Whether it meets `evaluate.require` and `fail_on`. If not, its findings say why."""
        return not reasons_in(self.findings)

    @property
    def leaderboard(self) -> pd.DataFrame:
        """A row for each configuration, the best first."""
        return self.ranking.table().reset_index(drop=True)

    @property
    def predictions(self) -> pd.DataFrame:
        """Each input row with the winner's out-of-fold or test prediction."""
        if self.has_one_winner:
            return row_predictions(self._only)
        cohorts = {each.data.cohort: row_predictions(each) for each in self.winners}
        return pd.concat(cohorts, names=["cohort", None]).reset_index("cohort")

    @property
    def verdict(self) -> Verdict:
        return Verdict("\n\n".join(each.as_text() for each in self.winners))

    def __repr__(self) -> str:
        return self.verdict

    @property
    def _only(self) -> Winner:
        if not self.has_one_winner:
            raise UserError(
                "The sweep has a winner for each of its tables or splits, each in result.winners. To rank seeds "
                "against each other, fix split.seed."
            )
        return self.winners[0]


TEST_FILE = "split.test_path"


def row_predictions(winner: Winner) -> pd.DataFrame:
    """A training row has its out-of-fold prediction, once for each repeat. A row that was left out is `unused`."""
    data = winner.data
    dataset, split = data.dataset, data.split
    everything = np.arange(len(dataset.labels))

    about = pd.DataFrame({"row": dataset.rows + 1, "split": "unused"}, index=everything)
    about.loc[split.train, "split"] = "train"
    about.loc[split.test, "split"] = "test"
    about["group"] = dataset.groups if winner.group_names is None else winner.group_names
    if dataset.weights is not None:
        about["weight"] = dataset.weights
    labels = dataset.target_kind.as_written(dataset.labels)
    about = about.assign(**labels)

    predicted = [winner.shown.table().assign(fold=0)[:0]]  # for the columns, where nothing was held out
    if winner.out_of_fold:
        predicted.append(winner.out_of_fold.table().assign(fold=data.held_out[0]))
    if winner.test:
        predicted.append(winner.test.table())
    table = _nullable(about).join(_nullable(pd.concat(predicted).drop(columns=list(labels))))
    table.insert(2, "fold", table.pop("fold").astype("Int64"))

    without_label = np.setdiff1d(np.arange(len(dataset.table.all_rows)), dataset.rows)
    if len(without_label):
        table = pd.concat([table, pd.DataFrame({"row": without_label + 1, "split": "unused"})])
    table = table.sort_values(["row", "fold"])
    whole = {name: column.dtype.numpy_dtype for name, column in table.items() if _is_whole(column)}
    table = table.astype(whole).set_axis(table["row"].to_numpy(int) - 1)
    return _by_file(table, dataset) if isinstance(dataset, TwoFiles) else table


def _by_file(table: pd.DataFrame, dataset: TwoFiles) -> pd.DataFrame:
    """`file` holds the key that names the row's file, and `row` counts within that file."""
    start = len(dataset.first.table.all_rows)
    in_second = table["row"] > start
    table["row"] -= start * in_second
    table.insert(0, "file", np.where(in_second, TEST_FILE, "data.path"))
    return table


def _nullable(table: pd.DataFrame) -> pd.DataFrame:
    """So that a missing value does not turn the labels 0 and 1 into 0.0 and 1.0."""
    kinds = {"i": "Int64", "b": "boolean"}
    return table.astype(
        {name: kinds[column.dtype.kind] for name, column in table.items() if column.dtype.kind in kinds}
    )


def _is_whole(column: pd.Series) -> bool:
    return isinstance(column.dtype, pd.Int64Dtype | pd.BooleanDtype) and not column.hasnans
