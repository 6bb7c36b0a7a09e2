"""A gate for CI: the scores that a result must reach, and the findings that it must not have."""

import math
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Self

from deltasweep.candidates.trial import Trial
from deltasweep.checks import SENTENCES, cells, comparing, drift, fit, new_rows, store, training
from deltasweep.errors import UserError
from deltasweep.findings import GATE_CODES, Finding, warning
from deltasweep.metrics.own import own_metric
from deltasweep.settings import Settings
from deltasweep.settings.rules import holds
from deltasweep.support.wording import listing, suggest
from deltasweep.tasks import Task

_DRIFT = {"drifted_column", "drifted_predictions", "moved_predictions"}  # `predict` has one code for these: drift
_OF_NO_TRAINING = {"drift", *drift.SENTENCES, *comparing.SENTENCES, *store.SENTENCES}
_OF_TRAINING = SENTENCES.keys() - _OF_NO_TRAINING - GATE_CODES
_CODES = {  # by command. A code that it cannot find would let every result pass.
    "train": _OF_TRAINING,
    "evaluate": _OF_TRAINING - {"giveaway", *fit.SENTENCES, *training.SENTENCES},
    "drift": {*drift.SENTENCES, *new_rows.SENTENCES, *cells.SENTENCES},
}
_OF_A_STUDY = ("epoch", "threshold", "gradient_error", "ties", "blend_gain", "blend_p_value")


@dataclass(frozen=True)
class Gate:
    require: Mapping[str, str]  # by metric, a comparison such as >=0.8
    fail_on: Sequence[str]

    @classmethod
    def of(cls, settings: Settings, command: str) -> Self:
        for code in settings.fail_on:
            if code not in _CODES[command]:
                raise UserError(
                    f"fail_on names {code}, which {command} never finds.{suggest(code, _CODES[command])} "
                    "docs/findings.md lists the codes."
                )
        return cls(dict(settings.evaluate.require), settings.fail_on)

    def check_trial(self, trial: Trial) -> None:
        """Refuses a metric that it cannot have."""
        task, split, own = trial.data.task, trial.data.split, own_metric(trial.settings.evaluate.metric)
        owns = [own.name] if own else []
        in_folds = [f"cv_{name}{end}" for name in (*task.metrics, *owns) for end in ("", "_std")]
        in_folds += [
            f"baseline_{baseline}_{name}" for baseline in task.all_baselines for name in (*in_folds, "p_value")
        ]
        tested = _with_intervals(["test"], [*task.scorecard_metrics, *owns])
        for name in self.require:
            if (name in in_folds and not split.folds) or (name in tested and not len(split.test)):
                lacking = "folds" if name in in_folds else "test set"
                raise UserError(f"evaluate.require names {name}, but this split has no {lacking}.")
        in_sample = [f"train_{name}" for name in (*task.metrics, *owns)]
        self._check_names([*tested, *in_folds, *in_sample, *_OF_A_STUDY], task)

    def check_task(self, task: Task) -> None:
        """The same for a stored model on a new table."""
        names = _with_intervals(["test", "unseen", "train", "unverified"], task.scorecard_metrics)
        self._check_names([*names, "overlap_rows"], task)

    def _check_names(self, known: Collection[str], task: Task) -> None:
        for name in self.require:
            if name not in known:
                raise UserError(
                    f"evaluate.require names {name}, which is no metric here.{suggest(name, known)} "
                    f"Some are: {listing(f'test_{metric}' for metric in task.main_metrics)}."
                )

    def unmet(self, metrics: Mapping[str, float], findings: Sequence[Finding]) -> list[Finding]:
        """One for each reason. A score that is undefined meets nothing."""
        reasons = []
        for name, comparison in self.require.items():
            score = float(metrics[name]) if math.isfinite(metrics.get(name, math.nan)) else None
            if score is None or not holds(score, comparison):
                reasons.append(warning("requirement_not_met", metric=name, comparison=comparison, score=score))
        found = {finding.code for finding in findings}
        found |= {"drift"} if found & _DRIFT else set()
        return reasons + [warning("forbidden_finding", found=code) for code in self.fail_on if code in found]


def _with_intervals(prefixes: Iterable[str], names: Sequence[str]) -> list[str]:
    return [f"{prefix}_{name}{end}" for prefix in prefixes for name in names for end in ("", "_low", "_high")]
