"""Models with random weights, for tests of what surrounds the networks."""

import numpy as np
import pandas as pd

from deltasweep.data.columns import fit_encoder
from deltasweep.data.columns.base import TrainingRows
from deltasweep.data.reading.table import table_of
from deltasweep.data.targets.regression import fit_target_coding
from deltasweep.portable.cells import Notation
from deltasweep.portable.classification import Decision
from deltasweep.portable.columns.base import Column
from deltasweep.portable.model import Model
from deltasweep.portable.networks import Networks
from deltasweep.portable.parts import Part
from deltasweep.portable.regression import Band
from deltasweep.portable.schema import Schema
from deltasweep.settings import DataSettings, EncodeSettings, Settings, SplitSettings
from deltasweep.study.loading import checked
from deltasweep.tasks import task_of


def dataset_from(frame, group=None, time=None, **data):
    settings = DataSettings(**data)
    return checked(table_of(frame, settings), Settings(settings, SplitSettings(group=group, time=time))).dataset


def as_text(frame):
    """The cells that a CSV file of the frame would have."""
    return pd.DataFrame(frame).astype(str).fillna("")


def encoder_of(features, settings):
    columns = [Column(name, "category" if dtype == "category" else "number") for name, dtype in features.dtypes.items()]
    schema, rows = Schema(tuple(columns), Notation()), len(features)
    return fit_encoder(TrainingRows(schema, features, np.zeros((rows, 1)), np.ones(rows), np.arange(rows)), settings)


def part_of(dataset, rows=slice(None), weight=1.0, seed=0, transform=None, **encode):
    """Two networks with one hidden layer."""
    features, targets = dataset.features.iloc[rows], task_of(dataset.target).as_numbers(dataset.labels[rows])
    training = TrainingRows(dataset.schema, features, targets, np.ones(len(targets)), dataset.groups[rows])
    encoder = fit_encoder(training, EncodeSettings(**encode))
    classes = len(dataset.target.classes)
    outputs = classes if classes > 2 else 1
    random = np.random.default_rng(seed)
    layers = [
        (random.normal(size=(2, units, inputs)).astype("f4"), random.normal(size=(2, units)).astype("f4"))
        for units, inputs in [(3, encoder.width), (outputs, 3)]
    ]
    if classes:
        return Part(weight, encoder, Networks(layers, "tanh", "softmax"))
    return Part(weight, encoder, Networks(layers, "tanh", "linear"), fit_target_coding(dataset.labels[rows], transform))


def model_of(dataset, parts=None, rule=None):
    rule = rule or (Decision(0.5) if dataset.target.classes else Band(0.9, [0.0], [1.0]))
    return Model(dataset.schema, dataset.target, dataset.header, tuple(parts or [part_of(dataset)]), rule)


def save(model, folder):
    for name, content in model.files().items():
        (folder / name).write_bytes(content)
    return folder
