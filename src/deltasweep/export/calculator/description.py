"""What the page's script knows of the model, as JSON values. Nothing else of the model gets into the page."""

import base64
import math
from fractions import Fraction
from typing import Any

import numpy as np
from numpy.typing import NDArray

from deltasweep.data.doubts import FAR
from deltasweep.export.categories import codings_of, input_places, named_levels, places_by_code
from deltasweep.export.markers import gap_numbers, gap_words
from deltasweep.portable.encoder import CategoryCoding, NumberCoding
from deltasweep.portable.model import Decision, Model, Part
from deltasweep.portable.parts import distinct_encoders

Json = dict[str, Any]
_FEW_ROWS = 5  # the default of encode.min_count


def describe(model: Model) -> Json:
    columns = range(len(model.schema.columns))
    levels = [named_levels(model, n) for n in columns]
    encoders, places = distinct_encoders(model.parts)
    return {
        "target": model.target.column,
        "classes": model.target.classes,
        "decimal": model.schema.notation.decimal,
        "fields": [_field(model, n, levels[n]) for n in columns],
        "usually_filled": sum(1 - column.gap_share for column in model.schema.columns),
        "encoders": [[_coding(encoder.codings[n], levels[n]) for n in columns] for encoder in encoders],
        "parts": [_part(part, place) for part, place in zip(model.parts, places, strict=True)],
        "rule": _rule(model),
    }


def columns_naming_few_rows(model: Model, training_rows: int) -> list[str]:
    """Those in which the page lists a category of only a few rows, as it must after a low encode.min_count."""
    names = []
    for n, column in enumerate(model.schema.columns):
        filled_rows = training_rows * (1 - column.gap_share)
        codings = [coding for coding in codings_of(model, n) if coding.levels]
        if any(_fewest_rows(coding, filled_rows) < _FEW_ROWS for coding in codings):
            names.append(column.name)
    return names


def _fewest_rows(coding: CategoryCoding, distinct_rows: float) -> int:
    """Of any level. Where rows repeat, the shares' common denominator tells better how many there were."""
    denominators = [Fraction(share).limit_denominator(10**7).denominator for share in coding.shares]
    rows = max(distinct_rows, math.lcm(*denominators))
    return round(min(coding.shares[: len(coding.levels)]) * rows)


def _field(model: Model, n: int, levels: list[str]) -> Json:
    column = model.schema.columns[n]
    coding = model.parts[0].encoder.codings[n]
    field: Json = {"name": column.name, "kind": column.kind}
    if isinstance(coding, CategoryCoding):
        field["categories"] = [column.spellings.get(level, level) for level in levels]
        field["has_pool"] = any(each.rare for each in codings_of(model, n))
        return field

    notation = model.schema.notation
    field["gap_words"] = gap_words(column, notation)
    field["gap_numbers"] = [number for number in gap_numbers(column, notation) if math.isfinite(number)]
    if column.minimum is None or column.maximum is None:
        field["low"] = coding.center - FAR * coding.scale
        field["high"] = coding.center + FAR * coding.scale
        field["hint"] = f"Trained on values around {coding.center:.3g}"
    else:
        field["low"], field["high"] = column.minimum, column.maximum
        field["hint"] = f"Trained on {_number(column.minimum)} to {_number(column.maximum)}"
    return field


def _number(value: float) -> str:
    """As it may be typed into the field."""
    return f"{value:.0f}" if 1e5 <= abs(value) < 1e15 else f"{value:.6g}"


def _coding(coding: NumberCoding | CategoryCoding, levels: list[str]) -> Json:
    if isinstance(coding, NumberCoding):
        return {key: value for key, value in vars(coding).items() if key != "column"}
    return {
        "places": places_by_code(coding, levels),
        "inputs": input_places(coding),
        "shares": coding.shares,
        "flag_gaps": coding.flag_gaps,
    }


def _part(part: Part, encoder: int) -> Json:
    networks = part.networks
    return {
        "weight": float(part.weight),
        "encoder": encoder,
        "members": len(networks.layers[0][0]),
        "layers": [{"units": W.shape[1], "W": _packed(W), "b": _packed(b)} for W, b in networks.layers],
        "activation": networks.activation,
        "output": networks.output,
        "target_coding": vars(part.target_coding) if part.target_coding else None,
    }


def _packed(weights: NDArray[np.float32]) -> str:
    return base64.b64encode(weights.astype("<f4").tobytes()).decode()


def _rule(model: Model) -> Json:
    return {"kind": "decision" if isinstance(model.rule, Decision) else "band", **vars(model.rule)}
