"""A model as two files, and back. docs/models.md describes each format."""

import json
from pathlib import Path
from typing import Any

import numpy as np
import safetensors.numpy
from safetensors import SafetensorError

from . import UserError
from .captions import Captions
from .cells import Notation
from .columns import KINDS
from .columns.base import Saved, Tensors
from .encoder import Encoder
from .networks import WRITTEN_OUT, ActivationTable, Networks
from .parts import Part, distinct_encoders
from .rules import RULES, Rule
from .schema import Column, Schema, Target

FORMAT_VERSION = 4

Contents = tuple[Schema, Target, list[str], tuple[Part, ...], Rule, Captions, Saved]


def to_files(contents: Contents) -> dict[str, bytes]:
    schema, target, header, parts, rule, captions, summaries = contents
    encoders, places = distinct_encoders(parts)
    tensors: Tensors = {}
    description = {
        "format_version": FORMAT_VERSION,
        "columns": schema.columns,
        "notation": schema.notation,
        "target": target,
        "header": header,
        "encoders": [[coding.saved(tensors) for coding in encoder.codings] for encoder in encoders],
        "parts": [_describe_part(part, place) for part, place in zip(parts, places, strict=True)],
        "rule": {"kind": type(rule).__name__.lower(), **vars(rule)},
        "captions": captions,
        "summaries": summaries,
    }
    for p, part in enumerate(parts):
        if table := part.networks.table:
            tensors[f"activations.{part.networks.activation}"] = np.stack([table.z, table.a])
        for n, (W, b) in enumerate(part.networks.layers):
            # safetensors writes an array's memory as it lies, whatever its strides.
            tensors[f"parts.{p}.layers.{n}.W"] = np.ascontiguousarray(W)
            tensors[f"parts.{p}.layers.{n}.b"] = np.ascontiguousarray(b)
    return {
        "model.json": json.dumps(description, default=_plain).encode(),
        "weights.safetensors": safetensors.numpy.save(tensors),
    }


def _describe_part(part: Part, encoder: int) -> Saved:
    return {
        "weight": part.weight,
        "encoder": encoder,
        "layers": len(part.networks.layers),
        "activation": part.networks.activation,
        "output": part.networks.output,
        "target_coding": part.target_coding,
    }


def _plain(value: Any) -> Any:
    return value.tolist() if isinstance(value, np.ndarray | np.generic) else vars(value)


def from_folder(folder: str | Path) -> Contents:
    try:
        saved = json.loads(Path(folder, "model.json").read_bytes())
        if saved["format_version"] > FORMAT_VERSION:
            raise UserError(
                f"This model has format {saved['format_version']}, and this release reads formats up to "
                f"{FORMAT_VERSION}. Upgrade to a newer deltasweep."
            )
        tensors = safetensors.numpy.load(Path(folder, "weights.safetensors").read_bytes())
        if saved["format_version"] == 1:
            saved, tensors = _from_format_1(saved, tensors)
        return _contents(saved, tensors)
    except UserError:
        raise
    except (OSError, ValueError, LookupError, TypeError, AttributeError, SafetensorError) as error:
        raise UserError(
            f"The model is truncated, damaged or not a deltasweep model ({error}). Restore its model.json "
            "and weights.safetensors from a copy, or train it again."
        ) from None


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


def _contents(saved: Saved, tensors: Tensors) -> Contents:
    columns = tuple(_column(column) for column in saved["columns"])
    encoders = [_encoder(columns, codings, tensors) for codings in saved["encoders"]]
    target, rule, coding = RULES[saved["rule"].pop("kind")]
    parts = tuple(_part(part, f"parts.{p}", encoders, coding, tensors) for p, part in enumerate(saved["parts"]))
    schema = Schema(columns, Notation(**saved["notation"]))
    captions = Captions(**saved.get("captions", {}))
    summaries = saved.get("summaries", {})
    return schema, target(**saved["target"]), saved["header"], parts, rule(**saved["rule"]), captions, summaries


def _column(saved: Saved) -> Column:
    values: Saved = {name: tuple(value) if isinstance(value, list) else value for name, value in saved.items()}
    return Column(**values)


def _encoder(columns: tuple[Column, ...], saved: list[Saved], tensors: Tensors) -> Encoder:
    kinds = [KINDS[column.kind] for column in columns]
    return Encoder(tuple(kind.restored(coding, tensors) for kind, coding in zip(kinds, saved, strict=True)))


def _part(saved: Saved, prefix: str, encoders: list[Encoder], coding: Any, tensors: Tensors) -> Part:
    layers = [(tensors[f"{prefix}.layers.{n}.W"], tensors[f"{prefix}.layers.{n}.b"]) for n in range(saved["layers"])]
    activation = saved["activation"]
    table = None if activation in WRITTEN_OUT else ActivationTable(*tensors[f"activations.{activation}"])
    networks = Networks(layers, activation, saved["output"], table)
    target_coding = coding(**saved["target_coding"]) if saved["target_coding"] else None
    return Part(saved["weight"], encoders[saved["encoder"]], networks, target_coding)
