"""What the winner has to beat: the baselines, on its own folds."""

import warnings
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace

import numpy as np

from deltasweep.baselines.base import Baseline, BaselineFold
from deltasweep.candidates.encoding import encode
from deltasweep.candidates.outcome import summarise_folds
from deltasweep.candidates.split_dataset import SplitDataset
from deltasweep.metrics.definitions import fold_scores
from deltasweep.metrics.own import own_scores
from deltasweep.metrics.predictions import Predictions
from deltasweep.settings import EncodeSettings, Settings, limits
from deltasweep.settings.size import baseline_bytes
from deltasweep.support.process import filters_restored
from deltasweep.training.packing import cores
from deltasweep.training.rows import row_weights


@dataclass(frozen=True)
class ScoredBaseline:
    label: str
    folds: list[Predictions]
    fold_scores: dict[str, list[float]]

    @property
    def metrics(self) -> dict[str, float]:
        return summarise_folds(self.fold_scores)


def baselines_on(data: SplitDataset, settings: Settings) -> dict[str, ScoredBaseline]:
    """They get the default encoding. All but the plain guess also get the winner's class weights and rule."""
    task = data.task
    left_out = {"boosting"} - set(settings.evaluate.baselines)  # every verdict needs the other two
    baselines = {name: baseline for name, baseline in task.all_baselines.items() if name not in left_out}
    plain = replace(settings, encode=_plain_encoding(data, settings))
    by_fold = _predict_folds(data, plain, baselines)
    scored = {}
    for name, baseline in baselines.items():
        folds = data.by_fold(np.concatenate([outputs[name] for outputs in by_fold]))
        if name != task.guess:
            _, folds = task.rule(folds, settings)
        scores = fold_scores(folds, task.metrics) | own_scores(folds, settings.evaluate.metric)
        scored[name] = ScoredBaseline(baseline.label, folds, scores)
    return scored


def _plain_encoding(data: SplitDataset, settings: Settings) -> EncodeSettings:
    """The default or, where only the winner's `min_count` makes the table fit in memory, the default with that."""
    if _bytes_of_a_fold(data, EncodeSettings()) > limits.CONFIGURATION_BYTES:
        return EncodeSettings(min_count=settings.encode.min_count)
    return EncodeSettings()


def _bytes_of_a_fold(data: SplitDataset, encoding: EncodeSettings) -> int:
    inputs = data.encoder(encoding, 1).width
    return baseline_bytes(len(data.split.train), inputs, data.dataset.target.width)


def _predict_folds(
    data: SplitDataset, settings: Settings, baselines: dict[str, Baseline]
) -> list[dict[str, np.ndarray]]:
    """The trees take long and use one core, so their folds go side by side, as far as `memory_mb` allows."""
    folds = range(1, data.split.folds + 1)
    side_by_side = min(cores(settings), settings.memory_mb * 2**20 // _bytes_of_a_fold(data, settings.encode))
    if "boosting" not in baselines or side_by_side < 2:
        return [_predict_fold(data, settings, fold, baselines) for fold in folds]
    # scikit-learn sets and restores warning filters, and two threads that do so at once can leave theirs behind.
    # One may also find the filters empty, of which scikit-learn warns, so the warnings are kept from the screen.
    with filters_restored(), warnings.catch_warnings(record=True), ThreadPoolExecutor(side_by_side) as pool:
        return list(pool.map(lambda fold: _predict_fold(data, settings, fold, baselines), folds))


def _predict_fold(
    data: SplitDataset, settings: Settings, fold: int, baselines: dict[str, Baseline]
) -> dict[str, np.ndarray]:
    encoded = encode(data, settings, [fold])
    arrays, (coding,) = encoded.arrays, encoded.target_codings
    training, held_out = arrays.training[0], arrays.held_out[0]
    x_train, x_held_out = arrays.dense(0, training), arrays.dense(0, held_out)
    groups = data.dataset.groups[data.split.train][training]

    outputs = {}
    for name, baseline in baselines.items():
        if name == data.task.guess:  # it learns the labels as they are, and the others as the networks do
            truth, weights = data.dataset.labels[data.split.train], arrays.weights[0]
        else:
            truth, weights = arrays.targets[0], row_weights(arrays, settings.train)[0, 0]
        said = baseline.predict(
            BaselineFold(x_train, truth[training], weights[training], groups, x_held_out, settings.seed)
        )
        outputs[name] = coding.decode(said) if coding and name != data.task.guess else said
    return outputs
