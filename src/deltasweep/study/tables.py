"""The tables that the terminal and the page share, as rows of text with the header first."""

from collections.abc import Mapping, Sequence

from deltasweep.jobs import shown
from deltasweep.settings import METRICS
from deltasweep.trials import Trial

TextTable = list[list[str]]
_SCORE_ROWS = {
    "training rows": ("train_{}",),
    "cross-validation": ("cv_{}",),
    "  spread (sd)": ("cv_{}_std",),
    "  logistic regression": ("baseline_logistic_cv_{}",),
    "  majority class": ("baseline_majority_cv_{}",),
    "test rows": ("test_{}",),
    "  95% interval": ("test_{}_low", "test_{}_high"),
}


def score_table(metrics: Mapping[str, float]) -> TextTable:
    rows = [["", *METRICS]]
    for label, patterns in _SCORE_ROWS.items():
        digits = 4 - len(patterns)
        keys = [[pattern.format(name) for pattern in patterns] for name in METRICS]
        cells = ["-".join(f"{metrics[key]:.{digits}f}" for key in cell if key in metrics) for cell in keys]
        rows += [[label, *cells]] if any(cells) else []
    return rows


def leaderboard(ranked: Sequence[Trial]) -> TextTable:
    first = ranked[0]
    metric = first.job.settings.evaluate.metric
    names = [metric, f"{metric}_std", "cv_log_loss", "cv_accuracy", "cv_roc_auc"]
    names = [name for name in dict.fromkeys(names) if name in first.outcome.metrics]
    rows = [["rank", *first.job.swept, *names, "epoch"]]
    for rank, trial in enumerate(ranked, 1):
        metrics = trial.outcome.metrics
        place = "diverged" if trial.outcome.diverged else "failed" if trial.outcome.failure else str(rank)
        scores = [f"{metrics[name]:.4f}" if name in metrics else "" for name in names]
        rows.append([place, *map(shown, trial.job.swept.values()), *scores, str(metrics.get("epoch", ""))])
    return rows
