"""A trained model: preprocessing, an ensemble of networks and the decision rule. docs/models.md has the format."""

import json
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import safetensors.numpy
from numpy.typing import NDArray
from safetensors import SafetensorError

from . import UserError
from .cells import Notation
from .encoder import CategoryCoding, Encoder, NumberCoding
from .networks import Networks, decide
from .schema import Column, Schema

FORMAT_VERSION = 1


@dataclass(frozen=True)
class Target:
    column: str
    classes: list[str]  # as they were written; of two, the second is the positive one
    class_of: dict[str, int]  # by the key of each label seen in training
    markers: list[str]


@dataclass(frozen=True)
class Model:
    schema: Schema
    target: Target
    header: list[str]  # the names that `data.columns` gave to a file without a header
    encoder: Encoder
    networks: Networks
    threshold: float

    def probabilities(self, features: pd.DataFrame) -> NDArray[np.float64]:
        return self.networks.probabilities(self.encoder.encode(features))

    def predict(self, rows: Any, params: None = None) -> pd.DataFrame:
        """Raw rows to `prediction` and `probability_<label>`. This is what MLflow's pyfunc calls."""
        if isinstance(rows, dict):
            rows = {name: np.atleast_1d(cells) for name, cells in rows.items()}
        frame = pd.DataFrame(rows)
        # For "instances" and "inputs", MLflow's server wraps each cell in an array, and only at times unwraps it.
        frame = frame.apply(lambda cells: cells.map(_unwrapped) if cells.dtype == object else cells)
        return self.predict_features(self.schema.features(frame))

    def predict_features(self, features: pd.DataFrame) -> pd.DataFrame:
        probabilities = self.probabilities(features)
        names = [f"probability_{label}" for label in self.target.classes]
        result = pd.DataFrame(probabilities, index=features.index, columns=names)
        result.insert(0, "prediction", typed(self.target.classes)[decide(probabilities, self.threshold)])
        return result

    def files(self) -> dict[str, bytes]:
        description = {
            "format_version": FORMAT_VERSION,
            "columns": self.schema.columns,
            "notation": self.schema.notation,
            "target": self.target,
            "header": self.header,
            "codings": self.encoder.codings,
            "activation": self.networks.activation,
            "output": self.networks.output,
            "threshold": self.threshold,
        }
        tensors: dict[str, NDArray[np.float32]] = {}
        for n, (W, b) in enumerate(self.networks.layers):
            tensors |= {f"layers.{n}.W": W, f"layers.{n}.b": b}
        return {
            "model.json": json.dumps(description, default=vars).encode(),
            "weights.safetensors": safetensors.numpy.save(tensors),
        }

    @classmethod
    def load(cls, folder: str | Path) -> "Model":
        try:
            saved = json.loads(Path(folder, "model.json").read_bytes())
            if saved["format_version"] > FORMAT_VERSION:
                raise UserError(
                    f"This model has format {saved['format_version']}, and this release reads formats up to "
                    f"{FORMAT_VERSION}. Upgrade to a newer deltasweep."
                )
            tensors = safetensors.numpy.load(Path(folder, "weights.safetensors").read_bytes())
            layers = [(tensors[f"layers.{n}.W"], tensors[f"layers.{n}.b"]) for n in range(len(tensors) // 2)]
            columns = tuple(Column(c["name"], c["kind"], tuple(c["markers"])) for c in saved["columns"])
            codings = zip(columns, saved["codings"], strict=True)
            return cls(
                Schema(columns, Notation(**saved["notation"])),
                Target(**saved["target"]),
                saved["header"],
                Encoder(tuple(NumberCoding(**s) if c.kind == "number" else CategoryCoding(**s) for c, s in codings)),
                Networks(layers, saved["activation"], saved["output"]),
                saved["threshold"],
            )
        except UserError:
            raise
        except (OSError, ValueError, KeyError, TypeError, SafetensorError) as error:
            raise UserError(
                f"The model is truncated, damaged or not a deltasweep model ({error}). Restore its model.json "
                "and weights.safetensors from a copy, or train it again."
            ) from None


def _unwrapped(cell: Any) -> Any:
    return cell.item() if isinstance(cell, np.ndarray) else cell


def typed(labels: list[str]) -> NDArray[Any]:
    """The labels as integers, floats or booleans where they would be written the same way; else as text."""
    parsers: list[Callable[[str], object]] = [int, float, {"True": True, "False": False}.get]
    for parse in parsers:
        with suppress(ValueError):
            values = [parse(label) for label in labels]
            if None not in values and [str(value) for value in values] == labels:
                return np.array(values)
    return np.array(labels, dtype=object)


def _load_pyfunc(folder: str) -> Model:
    """The entry point that MLflow looks for in a model's `loader_module`."""
    return Model.load(folder)
