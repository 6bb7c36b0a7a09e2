"""What is known about the winner on one table and split."""

from collections.abc import Mapping
from functools import cached_property

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from deltasweep.candidates.baselines import ScoredBaseline
from deltasweep.candidates.fit import Fit, FoldDifference
from deltasweep.candidates.leaderboard import Ranking
from deltasweep.candidates.split_dataset import SplitDataset
from deltasweep.findings import Finding
from deltasweep.metrics.own import own_metric
from deltasweep.settings.jobs import Jobs
from deltasweep.study import summary
from deltasweep.study.effects import effects
from deltasweep.support.wording import as_text, count


class Winner(Fit):
    """A fit, with what the checks found in it and what further training has added."""

    def __init__(self, ranking: Ranking, baselines: Mapping[str, ScoredBaseline], jobs: Jobs) -> None:
        super().__init__(ranking, baselines, jobs)
        self.result_findings: list[Finding] = []
        self.learning_curve = pd.DataFrame()
        self.refit: SplitDataset | None = None  # all the rows, if `model` was trained again on them

    @property
    def findings(self) -> list[Finding]:
        """About its table, its split and its result."""
        return self.data.findings + self.result_findings

    @property
    def sentences(self) -> summary.VerdictParts:
        return summary.verdict_parts(self.result_findings, self.shown, self)

    @cached_property
    def metrics(self) -> dict[str, float]:
        """The candidate's own, with those of the baselines, the blend and the test set."""
        metrics = self.candidate.outcome.metrics | {"gradient_error": self.gradient_error}
        if "majority" in self.baselines:  # it may predict no positive row; its precision is then 0 by convention
            metrics |= {"baseline_majority_cv_precision": 0.0, "baseline_majority_cv_precision_std": 0.0}
        for name, baseline in self.baselines.items():
            metrics |= {f"baseline_{name}_{key}": value for key, value in baseline.metrics.items()}
            metrics[f"baseline_{name}_p_value"] = FoldDifference.of(self.candidate, baseline.fold_scores).p_value
        if gain := self.blend_gain:
            metrics["blend_gain"] = gain.metric.loss(gain.theirs) - gain.metric.loss(gain.ours)
            metrics["blend_p_value"] = gain.p_value
        if self.out_of_fold and self.other_trials:
            metrics["ties"] = self.ties
        return metrics | (self.shown.card.metrics("test_") if self.test else {})

    def as_text(self) -> str:
        """For the terminal, and for `Result.verdict`."""
        sentences, own = self.sentences, own_metric(self.candidate.settings.evaluate.metric)
        lines = []
        if self.jobs.is_one_run:  # the report has its leaderboard
            lines += [*sentences.about_the_sweep, f"The model is {self._in_words}.", ""]
        elif self.jobs.is_sweep:
            lines += summary.ranking_lines(self, sentences.about_the_sweep)
        lines.append(as_text(summary.score_table(self.metrics, self.data.task, [own.name] if own else [])))
        lines += summary.group_lines(self.by_group, "Each group, left out in turn")
        lines += summary.group_lines(self.shown.subgroups, f"Subgroups of the {self.shown.name}")
        return "\n".join([*lines, "", *sentences.all()])

    @property
    def _in_words(self) -> str:
        if self.candidate in self.ranking.blends:
            return f"a blend of {summary.members_in_words(self.candidate)}"
        return f"the best of {count(len(self.trials), 'network')} ({self.candidate.name or 'the only one'})"

    @cached_property
    def by_group(self) -> pd.DataFrame:
        """The scores of each group, where each fold holds out one."""
        names = self.groups_left_out
        return self.out_of_fold.scores_by(names) if self.out_of_fold and names is not None else pd.DataFrame()

    @property
    def training_rows(self) -> NDArray[np.uint64] | None:
        """The fingerprints of the rows that the model was trained on."""
        return (self.refit or self.data).training_rows

    @cached_property
    def tables(self) -> dict[str, pd.DataFrame]:
        """The evidence, by name. It is worked out when it is first read."""
        by_layer = self.lead.outcome.diagnostics
        tables = self.shown.tables | self.brief_tables | {"cost_curves": self._cost_curves}
        return tables | ({"diagnostics": pd.DataFrame(by_layer)} if by_layer else {})

    @property
    def _cost_curves(self) -> pd.DataFrame:
        """Of each configuration in the model, the heaviest first. Without folds, `val_cost` is missing."""
        curves = {}
        for trial in self.candidate.ingredients:
            costs = {name: pd.Series(getattr(trial.outcome, name), dtype=float) for name in ("train_cost", "val_cost")}
            curves[trial.name] = pd.DataFrame(costs)
        return pd.concat(curves, names=["configuration", "epoch"]).reset_index()

    @property
    def brief_tables(self) -> dict[str, pd.DataFrame]:
        """Those that a command prints, or gives as JSON."""
        tables = {
            "by_group": self.by_group,
            "subgroups": self.shown.subgroups,
            "effects": self.effects,
            "learning_curve": self.learning_curve,
        }
        return {name: table for name, table in tables.items() if not table.empty}

    @cached_property
    def effects(self) -> pd.DataFrame:
        """Empty, unless the winner is one neuron."""
        trial, *others = self.candidate.ingredients
        if others or self.candidate.baseline_weights:
            return pd.DataFrame()
        return effects(self.refit or self.data, trial.settings, self.model)
