"""Whether the new model takes the alias of `tracking.register` from the version that has it."""

from dataclasses import dataclass, field, replace

from deltasweep.data.two_files import TwoFiles
from deltasweep.study.contenders import Contender
from deltasweep.study.findings import WinnerFindings
from deltasweep.study.pairing import Comparison, pair_on_rows
from deltasweep.study.scored_rows import ScoredRows
from deltasweep.tracking.background import BackgroundStore
from deltasweep.tracking.calls import Holder, Record, StoredModel, Writer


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
    alias, only_if = str(store.settings.register), store.settings.only_if
    while True:
        holder = store.send(Writer.holder, load=bool(only_if)).result()
        promotion = _decide(findings, holder, alias, only_if)
        if not promotion.moved or store.send(Writer.move_alias, promotion.holder).result():
            return promotion


def _decide(findings: WinnerFindings, holder: Holder | None, alias: str, only_if: str | None) -> Promotion:
    if holder is None:
        return Promotion(True, None, f"{alias} goes to the new model, because no version had it." if only_if else "")
    stays = f"{alias} stays with {holder.uri}, because"
    if findings.is_broken:
        return Promotion(False, holder.uri, f"{stays} the new model is worse than guessing.")
    if not only_if:
        return Promotion(True, holder.uri, "")
    if not holder.stored:
        return Promotion(False, holder.uri, f"{stays} that model cannot be loaded for a comparison. {holder.fault}")
    if not findings.test:
        return Promotion(False, holder.uri, f"{stays} there is no test set to compare the two on. Set split.test_size.")

    comparison = _on_the_test_rows(findings, findings.test, holder.stored)
    if "p_value" not in comparison.metrics:
        moved, why = False, f"there are {'too few' if comparison.rows else 'no'} rows that are fair to both"
    elif only_if == "better":
        moved = comparison.winner == "a"
        why = f"the new model is {'' if moved else 'not '}better beyond noise"
    else:
        moved = comparison.winner != "b"
        why = f"the new model is {'not ' if moved else ''}worse beyond noise"
    decision = f"{alias} moves from {holder.uri}, because {why}." if moved else f"{stays} {why}."
    reason = "\n".join([decision, *comparison.alarms, *comparison.sentences])
    return Promotion(moved, holder.uri, reason, comparison.metrics)


def _on_the_test_rows(findings: WinnerFindings, test: ScoredRows, holder: StoredModel) -> Comparison:
    """With `train.refit`, the model that was tested stands for the one that is delivered."""
    new = Contender("the new model", test.model, findings.data.training_rows())
    old = Contender("the holder", holder.model, holder.training_rows)
    if isinstance(test.dataset, TwoFiles):  # the cells are in the second file's own table
        second = replace(test.dataset.second, target=test.dataset.target)  # with what training added, such as horizons
        return pair_on_rows(new, old, second, test.rows - len(test.dataset.first.labels))
    return pair_on_rows(new, old, test.dataset, test.rows)
