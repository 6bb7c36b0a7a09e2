"""A trained model, and its two files. It reads rows, averages its parts, and lets its rule make the predictions."""

import json
import warnings
from collections.abc import Callable
from dataclasses import asdict, dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd
import safetensors.numpy
from safetensors import SafetensorError

from . import UserError
from .cells import ERRORS, Notation, plain_text
from .classification import ClassTarget, Decision
from .columns import KINDS
from .columns.base import Column, Saved, Tensors, features_of, values_in
from .columns.category import unseen
from .formulas import Formulas
from .networks import Array, Networks
from .parts import AnyTargetCoding, Encoder, Part, WeightedMean, distinct_encoders
from .regression import Band, NumberTarget, TargetCoding
from .schema import Schema, Target
from .survival import Periods, Risks, TimeTarget
from .trees import Trees

FORMAT_VERSION = 4
WEIGHTS_FILE = "weights.safetensors"
Progress = Callable[[int, int], None]  # is told the rows done, and the rows in all
_NUMBERS_AT_ONCE = 2**20  # in one layer

Rule = Decision | Band | Risks  # how a model's outputs become the columns that it returns

# A stored model names its rule, and that says what its other parts are.
RULES: dict[str, tuple[type[Target], type[Rule], type[AnyTargetCoding] | None]] = {
    "decision": (ClassTarget, Decision, None),
    "band": (NumberTarget, Band, TargetCoding),
    "risks": (TimeTarget, Risks, Periods),
}


@dataclass(frozen=True)
class Captions:
    """What a page calls a model, its columns and its classes. No prediction depends on them."""

    title: str | None = None
    table: str | None = None  # the name of the one that the model was trained on
    labels: dict[str, str] = field(default_factory=dict)  # by column, the target too
    units: dict[str, str] = field(default_factory=dict)
    classes: dict[str, str] = field(default_factory=dict)  # what each class means
    alarms: list[str] = field(default_factory=list)  # of its verdict, such as that the fit is poor

    def label(self, column: str) -> str:
        return self.labels.get(column, column)

    def with_unit(self, column: str) -> str:
        """`Serum cholesterol (mg/dl)`"""
        return f"{self.label(column)} ({self.units[column]})" if column in self.units else self.label(column)

    def meaning(self, of_class: str) -> str:
        return self.classes.get(of_class, of_class)


@dataclass(frozen=True)
class Model:
    schema: Schema
    target: Target
    header: list[str]  # the names that `data.columns` gave to a file without a header
    parts: tuple[Part, ...]
    rule: Rule
    captions: Captions = field(default_factory=Captions)
    summaries: dict[str, Any] = field(default_factory=dict)  # of the training rows, for drift; older formats have none

    def predict(self, rows: Any, params: None = None) -> pd.DataFrame:
        """Raw rows to `prediction`, with `probability_<label>`, `prediction_low` and `_high`, or `risk_<horizon>`."""
        frame = frame_of(rows)
        for warning in self.schema.absent(frame).values():
            warnings.warn(warning, stacklevel=2)
        return self.predict_features(features_of(self.schema.values(self.schema.cells(frame)), frame.index))

    def predict_features(self, features: pd.DataFrame, progress: Progress | None = None) -> pd.DataFrame:
        columns = self.rule_for(features).columns(self.outputs(features, progress), self.target)
        return pd.DataFrame(columns, index=features.index)

    def rule_for(self, features: pd.DataFrame) -> Rule:
        return self.rule.for_rows(features, lambda name: unseen(self.codings[name], values_in(features, name)))

    def outputs(self, features: pd.DataFrame, progress: Progress | None = None) -> Array:
        """Shape (row, output): each class's probability, the number, or the risk by each of the target's times."""
        rows = len(features)
        step = max(1, _NUMBERS_AT_ONCE // self._mean.width)
        outputs = np.empty((rows, self.target.width))
        for start in range(0, rows, step):
            piece = slice(start, start + step)
            outputs[piece] = self.rule.adjust(self._mean.outputs(features.iloc[piece] if rows > step else features))
            if progress:
                progress(min(start + step, rows), rows)
        return outputs

    @cached_property
    def encoders(self) -> list[Encoder]:
        """Those of the parts, each once."""
        return distinct_encoders(self.parts)[0]

    @cached_property
    def codings(self) -> dict[str, list[Any]]:
        """By column, its coding in each of the encoders."""
        names = [column.name for column in self.schema.columns]
        return {name: [encoder.codings[n] for encoder in self.encoders] for n, name in enumerate(names)}

    @property
    def networks(self) -> list[Networks]:
        """Those of the parts, linear models among them."""
        return [part.predictor for part in self.parts if isinstance(part.predictor, Networks)]

    @property
    def trees(self) -> list[Trees]:
        return [part.predictor for part in self.parts if isinstance(part.predictor, Trees)]

    @property
    def work(self) -> int:
        """About the multiplications for one row."""
        return sum(part.predictor.work for part in self.parts)

    @cached_property
    def _mean(self) -> WeightedMean:
        return WeightedMean(self.parts)

    @property
    def output_types(self) -> dict[str, np.dtype[Any]]:
        """Of the columns that a served model returns."""
        columns = self.rule.columns(np.ones((1, self.target.width)), self.target)
        return {name: values.dtype for name, values in columns.items()} | {"warning": np.dtype(object)}

    @property
    def encoder(self) -> Encoder:
        if len(self.parts) > 1:
            raise AttributeError(f"This model has {len(self.parts)} parts, each with its own. Look in model.parts.")
        return self.parts[0].encoder

    def files(self) -> dict[str, bytes]:
        """docs/model_format.md describes each format."""
        encoders, places = distinct_encoders(self.parts)
        tensors: Tensors = {}
        description = {
            "format_version": FORMAT_VERSION,
            "columns": self.schema.columns,
            "notation": self.schema.notation,
            **({"formulas": asdict(self.schema.formulas)} if self.schema.formulas else {}),
            "target": self.target,
            "header": self.header,
            "encoders": [[coding.saved(tensors) for coding in encoder.codings] for encoder in encoders],
            "parts": [_describe_part(part, f"parts.{p}", places[p], tensors) for p, part in enumerate(self.parts)],
            "rule": {"kind": type(self.rule).__name__.lower(), **vars(self.rule)},
            "captions": self.captions,
            "summaries": self.summaries,
        }
        return {
            "model.json": json.dumps(description, default=_plain).encode(),
            WEIGHTS_FILE: safetensors.numpy.save(tensors),
        }

    @classmethod
    def load(cls, folder: str | Path) -> Self:
        try:
            saved = json.loads(Path(folder, "model.json").read_bytes())
            if saved["format_version"] > FORMAT_VERSION:
                raise UserError(
                    f"This model has format {saved['format_version']}, and this release reads formats up to "
                    f"{FORMAT_VERSION}. Upgrade to a newer deltasweep."
                )
            tensors = safetensors.numpy.load(Path(folder, WEIGHTS_FILE).read_bytes())
            if saved["format_version"] == 1:
                saved, tensors = _from_format_1(saved, tensors)
            return cls._restored(saved, tensors)
        except UserError:
            raise
        except (OSError, ValueError, LookupError, TypeError, AttributeError, SafetensorError) as error:
            raise UserError(
                f"The model is truncated, damaged or not a deltasweep model ({error}). Restore its model.json "
                "and weights.safetensors from a copy, or train it again."
            ) from None

    @classmethod
    def _restored(cls, saved: Saved, tensors: Tensors) -> Self:
        columns = tuple(_column(column) for column in saved["columns"])
        encoders = [_encoder(columns, codings, tensors) for codings in saved["encoders"]]
        target, rule, coding = RULES[saved["rule"].pop("kind")]
        parts = tuple(_part(part, f"parts.{p}", encoders, coding, tensors) for p, part in enumerate(saved["parts"]))
        schema = Schema(columns, Notation(**saved["notation"]), _formulas(**saved.get("formulas", {})))
        captions = Captions(**saved.get("captions", {}))
        summaries = saved.get("summaries", {})
        return cls(
            schema, target(**saved["target"]), saved["header"], parts, rule(**saved["rule"]), captions, summaries
        )


def _describe_part(part: Part, prefix: str, encoder: int, tensors: Tensors) -> Saved:
    return {
        "weight": part.weight,
        "encoder": encoder,
        **part.predictor.saved(prefix, tensors),
        "target_coding": part.target_coding,
    }


def _plain(value: Any) -> Any:
    return value.tolist() if isinstance(value, np.ndarray | np.generic) else vars(value)


def _from_format_1(saved: Saved, tensors: Tensors) -> tuple[Saved, Tensors]:
    """Format 1 is one part with a decision."""
    part = {
        "weight": 1.0,
        "encoder": 0,
        "layers": len(tensors) // 2,
        "activation": saved["activation"],
        "output": saved["output"],
        "target_coding": None,
    }
    changed = {
        "notation": saved["notation"] | {"format_1": True},
        "encoders": [saved["codings"]],
        "parts": [part],
        "rule": {"kind": "decision", "threshold": saved["threshold"], "calibration": None},
    }
    return saved | changed, {f"parts.0.{name}": tensor for name, tensor in tensors.items()}


def _column(saved: Saved) -> Column:
    column = Column.restored(saved)
    categories = sorted(ERRORS.intersection(column.spellings) - set(map(plain_text, column.not_missing)))
    return replace(column, not_missing=(*column.not_missing, *categories))  # up to format 3, #REF! could be one


def _formulas(derive: Any = (), where: str | None = None, sources: Any = (), outcome: Any = ()) -> Formulas:
    return Formulas(tuple(map(tuple, derive)), where, tuple(map(_column, sources)), tuple(outcome))


def _encoder(columns: tuple[Column, ...], saved: list[Saved], tensors: Tensors) -> Encoder:
    kinds = [KINDS[column.kind] for column in columns]
    return Encoder(tuple(kind.restored(coding, tensors) for kind, coding in zip(kinds, saved, strict=True)))


def _part(saved: Saved, prefix: str, encoders: list[Encoder], coding: Any, tensors: Tensors) -> Part:
    predictor = (Trees if "trees" in saved else Networks).restored(saved, prefix, tensors)
    target_coding = coding(**saved["target_coding"]) if saved["target_coding"] else None
    return Part(saved["weight"], encoders[saved["encoder"]], predictor, target_coding)


def frame_of(rows: Any) -> pd.DataFrame:
    """Rows as a program or MLflow's server hands them over, with no further loss to their cells."""
    if isinstance(rows, pd.DataFrame) and np.dtype(object) not in set(rows.dtypes):
        return rows
    if hasattr(rows, "to_pandas"):  # Polars or Arrow, of which pandas itself would lose the names
        rows = rows.to_pandas(integer_object_nulls=True)
    if isinstance(rows, dict):
        rows = {name: np.atleast_1d(cells) for name, cells in rows.items()}
    # As a float, which pandas would make of it beside a null, a long integer loses digits.
    frame = pd.DataFrame(rows, dtype=object if isinstance(rows, list) else None).copy(deep=False)
    for place, dtype in enumerate(frame.dtypes):
        if pd.api.types.is_object_dtype(dtype):
            cells = [_unwrapped(cell) for cell in frame.iloc[:, place]]
            frame.isetitem(place, pd.Series(cells, index=frame.index, dtype=object))
    return frame


def _unwrapped(cell: Any) -> Any:
    """For "instances" and "inputs", MLflow's server wraps each cell in an array, and only at times unwraps it."""
    if not isinstance(cell, np.ndarray):
        return cell
    return cell.item() if cell.size == 1 else str(cell)  # a list in a cell is text, as in training
