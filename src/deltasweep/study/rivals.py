"""What the winner has to beat: the baselines, on its own folds."""

from dataclasses import dataclass, replace

import numpy as np

from deltasweep.evaluation.baselines import BASELINES
from deltasweep.evaluation.metrics import fold_scores
from deltasweep.evaluation.predictions import Predictions
from deltasweep.executors.encoding import encode
from deltasweep.executors.scoring import summarise_folds
from deltasweep.settings import EncodeSettings, Settings
from deltasweep.split_dataset import SplitDataset
from deltasweep.training.arrays import row_weights


@dataclass(frozen=True)
class Rival:
    label: str
    folds: list[Predictions]
    fold_scores: dict[str, list[float]]

    @property
    def metrics(self) -> dict[str, float]:
        return summarise_folds(self.fold_scores)


def baselines_on(data: SplitDataset, settings: Settings) -> dict[str, Rival]:
    """They get the default encoding. All but the plain guess also get the winner's class weights and rule."""
    task = data.task
    names = task.baselines(settings)
    plain = replace(settings, encode=EncodeSettings())
    by_fold = [_predict_fold(data, plain, fold, names) for fold in range(1, data.split.folds + 1)]
    rivals = {}
    for name in names:
        folds = data.by_fold(np.concatenate([outputs[name] for outputs in by_fold]))
        if name != task.guess:
            _, folds = task.rule(folds, settings)
        rivals[name] = Rival(BASELINES[name].label, folds, fold_scores(folds, task.metrics))
    return rivals


def _predict_fold(data: SplitDataset, settings: Settings, fold: int, names: list[str]) -> dict[str, np.ndarray]:
    """One fold at a time, so that the baselines need less memory than training did."""
    encoded = encode(data, settings, [fold])
    arrays, (coding,) = encoded.arrays, encoded.target_codings
    training, held_out = arrays.training[0], arrays.held_out[0]
    x_train, x_held_out = arrays.x[0, training], arrays.x[0, held_out]
    groups = data.dataset.groups[data.split.train][training]
    classes = len(arrays.classes)

    outputs = {}
    for name in names:
        if name == data.task.guess:
            truth, weights = data.dataset.labels[data.split.train], arrays.weights[0]
        else:
            truth, weights = arrays.targets[0], row_weights(arrays, settings.train)[0, 0]
        said = BASELINES[name].predict(
            x_train, truth[training], weights[training], x_held_out, classes, groups, settings.seed
        )
        outputs[name] = coding.decode(said) if coding and name != data.task.guess else said
    return outputs
