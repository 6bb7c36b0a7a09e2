"""What a study gives back."""

from dataclasses import dataclass

import pandas as pd

from deltasweep.errors import UserError
from deltasweep.portable.model import Model
from deltasweep.study.findings import Findings
from deltasweep.study.leaderboard import Leaderboard
from deltasweep.study.row_predictions import row_predictions
from deltasweep.study.summary import summary


class Verdict(str):
    """Text that a notebook shows as the terminal does, without quotes."""

    def __repr__(self) -> str:
        return str(self)


@dataclass(frozen=True, repr=False)
class Result:
    ranking: Leaderboard
    findings: list[Findings]  # one for each table and split that has a winner

    @property
    def has_one_winner(self) -> bool:
        return len(self.ranking.splits) == 1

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
    def leaderboard(self) -> pd.DataFrame:
        """A row for each configuration, the best first."""
        return self.ranking.table().reset_index(drop=True)

    @property
    def predictions(self) -> pd.DataFrame:
        """Each input row with the winner's out-of-fold or test prediction."""
        if self.has_one_winner:
            return row_predictions(self._only)
        cohorts = {self.ranking.splits.index(each.data) + 1: row_predictions(each) for each in self.findings}
        return pd.concat(cohorts, names=["cohort", None]).reset_index("cohort")

    @property
    def verdict(self) -> Verdict:
        return Verdict("\n\n".join(summary(each, self.ranking.jobs) for each in self.findings))

    def __repr__(self) -> str:
        return self.verdict

    @property
    def _only(self) -> Findings:
        if not self.has_one_winner:
            raise UserError(
                "The sweep has a winner for each of its tables or splits, each in result.findings. To rank seeds "
                "against each other, fix split.seed."
            )
        return self.findings[0]
