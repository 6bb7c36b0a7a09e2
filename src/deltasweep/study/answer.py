"""What `compare` and `drift` give: a few sentences, and the numbers behind them."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace

import pandas as pd

from deltasweep.checks import sentence
from deltasweep.findings import Finding
from deltasweep.portable.model import Captions, Model
from deltasweep.study.result import Verdict


def model_named(source: str, model: Model | None, tags: Mapping[str, str]) -> str:
    """`models:/ward@prod (“wards: died, lr=0.1”, trained on wards.csv)`, as far as that is known."""
    facts = [f"“{tags['mlflow.runName']}”"] if "mlflow.runName" in tags else []
    if model and model.captions.table:
        facts.append(f"trained on {model.captions.table}")
    return f"{source} ({', '.join(facts)})" if facts else source


@dataclass(frozen=True, repr=False, kw_only=True)
class Answer:
    title: str
    subtitle: str = ""
    account: list[str | Finding]  # the first is the answer, and the others qualify it
    findings: list[Finding] = field(default_factory=list)  # those of the account and the alarms, and any others
    alarms: list[str] = field(default_factory=list)  # why the answer may be beside the point
    metrics: dict[str, float] = field(default_factory=dict)
    tables: dict[str, pd.DataFrame] = field(default_factory=dict)
    captions: Captions = field(default_factory=Captions)  # for the sentences and the page; tables keep the names

    def lines(self) -> list[str]:
        """What the terminal shows above the sentences, such as a table."""
        return []

    @property
    def sentences(self) -> list[str]:
        """As they are stored."""
        return [self._in_words(each, cells=False) for each in self.account]

    def on_screen(self) -> list[str]:
        """The alarms, and the sentences with the cells that they quote."""
        return self.alarms + [self._in_words(each, cells=True) for each in self.account]

    def _in_words(self, said: str | Finding, cells: bool) -> str:
        if isinstance(said, str):
            return said
        return sentence(replace(said, columns=tuple(map(self.captions.label, said.columns))), cells=cells)

    @property
    def verdict(self) -> Verdict:
        return Verdict("\n".join([*self.lines(), "", *self.on_screen()]).strip("\n"))

    def __repr__(self) -> str:
        return self.verdict
