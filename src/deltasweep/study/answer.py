"""What `compare` and `drift` give: a few sentences, and the numbers behind them."""

from dataclasses import dataclass, field

import pandas as pd

from deltasweep.study.result import Verdict


@dataclass(frozen=True, repr=False, kw_only=True)
class Answer:
    title: str
    subtitle: str
    sentences: list[str]  # the first is the answer, and the others qualify it
    alarms: list[str] = field(default_factory=list)  # why the answer may be beside the point
    metrics: dict[str, float] = field(default_factory=dict)
    tables: dict[str, pd.DataFrame] = field(default_factory=dict)

    def lines(self) -> list[str]:
        """What the terminal shows above the sentences, such as a table."""
        return []

    @property
    def verdict(self) -> Verdict:
        return Verdict("\n".join([*self.lines(), "", *self.alarms, *self.sentences]).strip("\n"))

    def __repr__(self) -> str:
        return self.verdict
