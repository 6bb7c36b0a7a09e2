"""Whether the new model takes the alias of `tracking.register` from the version that has it."""

from dataclasses import dataclass, field

from deltasweep.study.findings import WinnerFindings
from deltasweep.tracking.background import BackgroundStore
from deltasweep.tracking.calls import Holder, Record, Writer


@dataclass(frozen=True)
class Promotion:
    moved: bool
    holder: str | None  # the URI of the version that had the alias
    reason: str  # empty where there was nothing to decide
    metrics: dict[str, float] = field(default_factory=dict)  # of the comparison

    def record(self) -> Record:
        tags = {"promotion": "moved" if self.moved else "stayed"}
        tags |= {"promotion_holder": self.holder or "", "promotion_reason": self.reason}
        metrics = {f"promotion_{name}": value for name, value in self.metrics.items()}
        return Record(tags={name: text for name, text in tags.items() if text}, metrics=metrics)


def promote(store: BackgroundStore, findings: WinnerFindings) -> Promotion:
    """If another command moves the alias in the meantime, the model must face the new holder."""
    alias = str(store.settings.register)
    while True:
        holder = store.send(Writer.holder, load=False).result()
        promotion = _decide(findings, holder, alias)
        if not promotion.moved or store.send(Writer.move_alias, promotion.holder).result():
            return promotion


def _decide(findings: WinnerFindings, holder: Holder | None, alias: str) -> Promotion:
    if holder is None:
        return Promotion(True, None, "")
    stays = f"{alias} stays with {holder.uri}, because"
    if findings.is_broken:
        return Promotion(False, holder.uri, f"{stays} the new model is worse than guessing.")
    return Promotion(True, holder.uri, "")
