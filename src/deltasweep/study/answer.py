"""What `compare` and `drift` give: a few sentences, and the numbers behind them."""

from dataclasses import dataclass, field

import pandas as pd

from deltasweep.checks import sentence
from deltasweep.findings import Finding
from deltasweep.study.result import Verdict


@dataclass(frozen=True, repr=False, kw_only=True)
class Answer:
    title: str
    subtitle: str = ""
    account: list[str | Finding]  # the first is the answer, and the others qualify it
    findings: list[Finding] = field(default_factory=list)  # those of the account and the alarms, and any others
    alarms: list[str] = field(default_factory=list)  # why the answer may be beside the point
    metrics: dict[str, float] = field(default_factory=dict)
    tables: dict[str, pd.DataFrame] = field(default_factory=dict)

    def lines(self) -> list[str]:
        """What the terminal shows above the sentences, such as a table."""
        return []

    @property
    def sentences(self) -> list[str]:
        """As they are stored."""
        return [each if isinstance(each, str) else sentence(each) for each in self.account]

    def on_screen(self) -> list[str]:
        """The alarms, and the sentences with the cells that they quote."""
        return self.alarms + [each if isinstance(each, str) else sentence(each, cells=True) for each in self.account]

    @property
    def verdict(self) -> Verdict:
        return Verdict("\n".join([*self.lines(), "", *self.on_screen()]).strip("\n"))

    def __repr__(self) -> str:
        return self.verdict
