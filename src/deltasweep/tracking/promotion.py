"""Whether the new model takes the alias of `tracking.register` from the version that has it."""

import json
import math
from collections.abc import Mapping
from dataclasses import dataclass, replace
from datetime import date
from typing import Any, NamedTuple

from deltasweep.candidates.scored_rows import ScoredRows
from deltasweep.checks import sentence
from deltasweep.checks.fit import is_poor
from deltasweep.compare.comparison import Comparison, pair_on_rows
from deltasweep.compare.models import ComparedModel
from deltasweep.data.targets import target_kind
from deltasweep.data.two_files import TwoFiles
from deltasweep.findings import Finding, acted, warning
from deltasweep.metrics.comparison import SIGNIFICANT, StoredScore, unpaired_p_value
from deltasweep.portable.cells import plain_text
from deltasweep.portable.formulas import Formulas
from deltasweep.portable.model import Model
from deltasweep.portable.parsing import Tree
from deltasweep.portable.schema import Target
from deltasweep.portable.survival import TimeTarget
from deltasweep.settings import SplitSettings
from deltasweep.study.winner import Winner
from deltasweep.support.wording import figures, p_value
from deltasweep.tasks import Task
from deltasweep.tracking.background import BackgroundStore, Writer
from deltasweep.tracking.calls import Holder, Record, StoredModel
from deltasweep.tracking.naming import as_markdown

_ALWAYS = {"tracking.only_if": "always"}
_ENOUGH_ROWS = 200  # with fewer, a clearly worse model often passes for an equal one
_BEHIND = 1.05  # times the holder's loss
_DEGREES_OF_A_TEST_SET = 20  # of freedom; few test sets have less


@dataclass(frozen=True)
class Promotion:
    moved: bool
    holder: str | None  # the URI of the version that had the alias
    reason: str
    metrics: dict[str, float]  # of the comparison: a is the new model, and a difference is its score less the holder's
    finding: Finding  # the first sentence of the reason

    def record(self, loss: str) -> Record:
        """The comparison by the task's `loss` is logged, and a file has all of it."""
        tags = {"promotion": "moved" if self.moved else "stayed"}
        tags |= {"promotion_holder": self.holder or "", "promotion_reason": self.reason}
        logged = ("rows", "p_value", "stored_p_value", f"a_{loss}", f"b_{loss}", f"difference_{loss}")
        metrics = {f"promotion_{name}": self.metrics[name] for name in logged if name in self.metrics}
        files = {"promotion.json": json.dumps(self.metrics, indent=2).encode()} if self.metrics else {}
        return Record(tags={name: text for name, text in tags.items() if text}, metrics=metrics, files=files)


class Evidence(NamedTuple):
    is_tested: bool
    winner: str | None  # a, the new model, or b, if one is better beyond noise
    sentences: list[str]
    metrics: dict[str, float]
    is_behind: bool = False  # the new model's stored score, whether or not beyond noise


_NO_EVIDENCE = Evidence(False, None, [], {})


def promote(store: BackgroundStore, winner: Winner, version: str) -> Promotion:
    """`version` is the URI of the winner's. If another command moves the alias meanwhile, it faces the new holder."""
    alias, only_if = str(store.settings.register), store.settings.only_if
    while True:
        holder = store.send(Writer.holder, load=only_if != "always").result()
        promotion = _decide(winner, holder, alias, only_if)
        if not promotion.moved or store.send(Writer.move_alias, promotion.holder).result():
            _tell_the_versions(store, promotion, alias.partition("@")[2], version)
            return promotion


def _tell_the_versions(store: BackgroundStore, promotion: Promotion, alias: str, version: str) -> None:
    """Each one's description says why it got the alias, did not get it, or lost it."""
    news = {version: f"Got the alias {alias}" if promotion.moved else f"Did not get the alias {alias}"}
    if promotion.moved and promotion.holder:
        news[promotion.holder] = f"Lost the alias {alias} to version {version.rpartition('/')[2]}"
    for uri, what in news.items():
        paragraph = f"**{as_markdown(what)} on {date.today()}:** {as_markdown(promotion.reason)}"
        store.send(Writer.add_to_version, uri, paragraph)


def _decide(winner: Winner, holder: Holder | None, alias: str, only_if: str | None) -> Promotion:
    def decided(moved: bool, cause: str, evidence: Evidence = _NO_EVIDENCE, **values: Any) -> Promotion:
        """checks/comparing.py lists the causes."""
        uri = holder.uri if holder else None
        values |= {"alias": alias, "holder": uri, "cause": cause}
        finding = acted("alias_moved", **values) if moved else warning("alias_stayed", fix=_ALWAYS, **values)
        return Promotion(moved, uri, "\n".join([sentence(finding), *evidence.sentences]), evidence.metrics, finding)

    if holder is None:
        return decided(True, "no_holder")
    if only_if == "always":
        return decided(True, "always")
    if winner.is_broken:
        return decided(False, "broken")
    if not holder.stored:
        return decided(False, "unreadable", error=holder.fault.rstrip("."))
    if difference := _difference(winner.model.target, holder.stored.model.target):
        return decided(False, **difference)
    if name := _derived_otherwise(winner.model, holder.stored.model):
        return decided(False, "other_formula", name=name)

    evidence = _weighed(winner, holder.stored)
    if not evidence.is_tested:
        return decided(False, "no_evidence", evidence)
    if is_poor(winner) and evidence.is_behind:  # its folds may vary so much that any difference passes for noise
        return decided(False, "poor_fit", evidence)
    if only_if == "better":
        moved = evidence.winner == "a"
        return decided(moved, "better" if moved else "not_better", evidence)
    moved = evidence.winner != "b"
    return decided(moved, "not_worse" if moved else "worse", evidence)


def _difference(new: Target, old: Target) -> dict[str, Any]:
    """In what they predict, as the values of a finding; empty if there is none."""
    if (plain_text(new.column), new.kind) != (plain_text(old.column), old.kind):
        return {"cause": "other_target", "old": [old.column, old.kind], "new": [new.column, new.kind]}
    if set(new.classes) != set(old.classes):
        return {"cause": "other_classes", "old": list(old.classes), "new": list(new.classes)}
    shared = new.class_of.keys() & old.class_of.keys()
    if moved := sorted(key for key in shared if new.classes[new.class_of[key]] != old.classes[old.class_of[key]]):
        return {"cause": "other_class", "label": moved[0], "target": new.column}
    if not (isinstance(new, TimeTarget) and isinstance(old, TimeTarget)):
        return {}
    if plain_text(new.counted_from) != plain_text(old.counted_from):
        return {"cause": "other_target", "old": [old.column, old.counted_from], "new": [new.column, new.counted_from]}
    return _difference(new.event, old.event)


def _derived_otherwise(new: Model, old: Model) -> str | None:
    """A column of the target, or one that it is made from, for which the two have different formulas."""
    ours, theirs = new.schema.formulas, old.schema.formulas
    in_the_target = ours.reads(column.name for column in target_kind(new.target).columns)
    shared = [name for name in ours.trees if name in in_the_target and name in theirs.trees]
    return next((name for name in shared if _meaning(name, ours) != _meaning(name, theirs)), None)


def _meaning(name: str, formulas: Formulas) -> Tree:
    """Its tree, with categories by their names, since their places may differ between two tables."""
    levels = {column.name: list(column.spellings) for column in formulas.sources if column.spellings}

    def named(tree: Tree) -> Tree:
        match tree:
            case ("==", str(column), float(place)) if column in levels:
                return "==", column, levels[column][int(place)]
        return tuple(map(named, tree)) if isinstance(tree, tuple) else tree

    return named(formulas.trees[name])


def _weighed(winner: Winner, holder: StoredModel) -> Evidence:
    """Rows that are new to both decide, if they name a winner or are enough. Otherwise the stored scores have a say."""
    rows = _NO_EVIDENCE
    if winner.test:
        found = _on_the_test_rows(winner, winner.test, holder)
        rows = Evidence("p_value" in found.metrics, found.winner, [*found.alarms, *found.sentences], found.metrics)
        if rows.winner or (rows.is_tested and found.rows >= _ENOUGH_ROWS):
            return rows
    stored = _by_stored_scores(winner, holder)
    sentences, metrics = [*rows.sentences, *stored.sentences], rows.metrics | stored.metrics
    return Evidence(rows.is_tested or stored.is_tested, stored.winner, sentences, metrics, stored.is_behind)


def _by_stored_scores(winner: Winner, holder: StoredModel) -> Evidence:
    task = winner.data.task
    ours = _stored_score(winner.metrics, task, winner.data.split.folds // winner.candidate.settings.split.repeats)
    theirs = _stored_score(holder.metrics, task, int(holder.facts.params.get("split.folds", SplitSettings().folds)))
    if not (ours and theirs):
        return _NO_EVIDENCE
    values = figures([ours.value, theirs.value, ours.guess, theirs.guess])
    text = (
        f"Too few rows can be scored by both, so their stored scores count too: {ours.name} is {values[0]} for the new "
        f"model, and {theirs.name} is {values[1]} for the holder"
    )
    if ours.guess > 0 and theirs.guess > 0:  # one table may be harder than the other
        text += f", against {values[2]} and {values[3]} for guessing"
        ours, theirs = ours.as_share(), theirs.as_share()
    chance = unpaired_p_value(ours, theirs)
    candidate = None if chance >= SIGNIFICANT else "a" if ours.value < theirs.value else "b"
    is_behind = ours.value > _BEHIND * theirs.value
    return Evidence(True, candidate, [f"{text} ({p_value(chance)})."], {"stored_p_value": chance}, is_behind)


def _stored_score(metrics: Mapping[str, float], task: Task, folds: int) -> StoredScore | None:
    """The task's loss in cross-validation or, for a model without folds, on its test rows."""
    cv, test = f"cv_{task.loss}", f"test_{task.loss}"
    if f"{cv}_std" in metrics:
        folds = max(folds, 2)
        guess = metrics.get(f"baseline_{task.guess}_{cv}", math.nan)
        return StoredScore(cv, metrics[cv], metrics[f"{cv}_std"] / math.sqrt(folds), folds - 1, guess)
    if {f"{test}_low", f"{test}_high"} <= metrics.keys():
        error = (metrics[f"{test}_high"] - metrics[f"{test}_low"]) / 4  # a 95% interval is about four errors wide
        return StoredScore(test, metrics[test], error, _DEGREES_OF_A_TEST_SET)
    return None


def _on_the_test_rows(winner: Winner, test: ScoredRows, holder: StoredModel) -> Comparison:
    """With `train.refit`, the model that was tested stands for the one that is delivered."""
    new = ComparedModel("the new model", test.model, winner.data.training_rows)
    old = ComparedModel("the holder", holder.model, holder.training_rows)
    if isinstance(test.dataset, TwoFiles):  # the cells are in the second file's own table
        second = replace(test.dataset.second, target=test.dataset.target)  # with what training added, such as horizons
        return pair_on_rows(new, old, second, test.rows - len(test.dataset.first.labels))
    return pair_on_rows(new, old, test.dataset, test.rows)
