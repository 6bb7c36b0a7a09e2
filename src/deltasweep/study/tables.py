"""The tables that the terminal and the page share, as rows of text with the header first."""

from collections.abc import Mapping, Sequence

from deltasweep.jobs import shown
from deltasweep.trials import Trial
from deltasweep.wording import figure

TextTable = list[list[str]]
_SCORE_ROWS = {
    "training rows": ("train_{}",),
    "cross-validation, mean": ("cv_{}",),
    "  spread (sd)": ("cv_{}_std",),
    "  logistic regression": ("baseline_logistic_cv_{}",),
    "  ridge regression": ("baseline_ridge_cv_{}",),
    "  boosted trees": ("baseline_boosting_cv_{}",),
    "  majority class": ("baseline_majority_cv_{}",),
    "  the mean": ("baseline_mean_cv_{}",),
    "test rows": ("test_{}",),
    "  95% interval": ("test_{}_low", "test_{}_high"),
    "not trained on": ("unseen_{}",),
    "  95% interval ": ("unseen_{}_low", "unseen_{}_high"),
}


def score_table(metrics: Mapping[str, float], names: Sequence[str]) -> TextTable:
    rows = [["", *names]]
    for label, patterns in _SCORE_ROWS.items():
        cells = [_cell([metrics.get(pattern.format(name)) for pattern in patterns]) for name in names]
        if any(cells):
            rows.append([label.rstrip(), *cells])
    return rows


def _cell(values: list[float | None]) -> str:
    known = [value for value in values if value is not None]
    between = " to " if any(value < 0 or 0 < value < 0.001 for value in known) else "-"
    return between.join(figure(value, 4 - len(values)) for value in known)


def leaderboard(ranked: Sequence[Trial]) -> TextTable:
    first = ranked[0]
    task = first.data.task
    names = [first.ranked_by, f"{first.ranked_by}_std", f"cv_{task.loss}", *(f"cv_{n}" for n in task.main_metrics[:3])]
    names = [name for name in dict.fromkeys(names) if name in first.outcome.metrics]
    keys = list(dict.fromkeys(key for trial in ranked for key in trial.job.swept))
    rows = [["rank", *keys, *names, "epoch"]]
    for rank, trial in enumerate(ranked, 1):
        metrics = trial.outcome.metrics
        values = [shown(trial.job.swept.get(key, "")) for key in keys]
        scores = [figure(metrics[name], 4) if name in metrics else "" for name in names]
        place = trial.mishap or (f"{rank} blend" if trial.members else str(rank))
        rows.append([place, *values, *scores, str(metrics.get("epoch", ""))])
    return rows
