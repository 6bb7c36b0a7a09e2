"""`train.refit=all`: the winner, trained again on every row once its test set has been scored."""

from dataclasses import replace

from deltasweep.executors.base import Executor
from deltasweep.settings import EvaluateSettings, SearchSettings, Settings, SplitSettings
from deltasweep.split_dataset import SplitDataset
from deltasweep.study.findings import Findings
from deltasweep.study.retraining import train_again
from deltasweep.study.splitting import split_of
from deltasweep.trials import Trial


def with_refit(findings: Findings, executor: Executor) -> Findings:
    """The model keeps its rule: the threshold, the calibration or the band. A blend keeps its weights."""
    winner = findings.winner
    members = winner.members or {winner: 1.0}
    with_folds = {needed: _all_rows(winner, needed) for needed in set(map(_needs_folds, members))}
    trials = [_again(member, with_folds[_needs_folds(member)]) for member in members]
    outcomes = train_again(trials, executor)

    parts = []
    for outcome, weight in zip(outcomes, members.values(), strict=True):
        if not outcome.model:
            findings.sentences.alarms.append(
                f"The refit on all rows failed, so the scored model is delivered. The cause: {outcome.failure}"
            )
            return findings
        parts += [replace(part, weight=weight * part.weight) for part in outcome.model.parts]

    everything = trials[0].data
    findings.sentences.cautions.append(
        f"Every score here belongs to the model trained on {len(winner.data.split.train):,} rows. The delivered one "
        f"was then trained in the same way on all {len(everything.split.train):,}, so it has no test score of its own."
    )
    model = replace(findings.model, schema=everything.schema, parts=tuple(parts))
    return replace(findings, model=model, refit=everything)


def _needs_folds(trial: Trial) -> bool:
    """A bag is its folds. And a falling rate is tied to its last epoch, so there the best one is chosen anew."""
    train = trial.settings.train
    return train.bag or bool(train.patience and train.schedule != "constant")


def _all_rows(winner: Trial, with_folds: bool) -> SplitDataset:
    """The folds are random even with `split.time`, since none of those in time trains on the latest rows."""
    settings = winner.settings
    split = SplitSettings(test_size=0, folds=0)
    if with_folds:
        split = replace(settings.split, test_size=0, test_groups=(), test_path=None, time=None)
    dataset = winner.data.dataset
    return SplitDataset(dataset, split_of(dataset, split, settings.split_seed))


def _again(trial: Trial, data: SplitDataset) -> Trial:
    settings = replace(trial.settings, evaluate=EvaluateSettings(), search=SearchSettings())
    if settings.train.patience and not data.split.folds:
        settings = _ending_at(int(trial.outcome.metrics["epoch"]), settings)
    return Trial(replace(trial.job, settings=settings), data, f"{trial.key}-refit")


def _ending_at(epoch: int, settings: Settings) -> Settings:
    return replace(settings, train=replace(settings.train, epochs=max(epoch, 1), patience=None, max_steps=None))
