"""A model as one HTML page that predicts for a row typed into it, and can reach no address."""

import base64
import hashlib
import math
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import jinja2

from deltasweep.export.columns import KINDS, columns_of, inputs_of
from deltasweep.export.columns.base import ExportedColumn, Json, packed
from deltasweep.export.columns.formulas import for_calculator
from deltasweep.metrics.definitions import METRICS
from deltasweep.portable.model import Captions, Model
from deltasweep.portable.networks import Networks, StoredEmbedding
from deltasweep.portable.parts import Part, distinct_encoders
from deltasweep.portable.trees import Trees
from deltasweep.support.wording import figures
from deltasweep.tasks import task_of

_HERE = Path(__file__).parent
_THIN_SPACE = "\N{NARROW NO-BREAK SPACE}"  # between thousands, where no reader takes it for a decimal mark
_SCRIPTS = ("model.js", *(f"../columns/{kind}.js" for kind in (*KINDS, "formulas")))


def to_calculator(
    model: Model, metrics: Mapping[str, float], run_id: str | None = None, date: str | None = None
) -> bytes:
    """The metrics, id and date are those of the run that trained the model, if it is known."""
    script = "\n".join(_text(name) for name in (*_SCRIPTS, f"../targets/{model.target.kind}.js", "form.js"))
    style = _text("page.css")
    template = jinja2.Environment(autoescape=True, undefined=jinja2.StrictUndefined).from_string(_text("page.html"))
    page = template.render(
        model=describe(model),
        title=model.captions.title or f"Calculator for {model.captions.label(model.target.column)}",
        alarms=model.captions.alarms,
        origin={"Table": model.captions.table, "Trained": date, "Run": run_id},
        scores=_test_scores(model, metrics),
        script=script,
        style=style,
        policy=_policy(script, style),
    )
    return page.encode()


def _text(name: str) -> str:
    return (_HERE / name).read_text("utf-8")


def _policy(script: str, style: str) -> str:
    """The browser runs this one script and this one style sheet, and loads and sends nothing."""
    allowed = f"script-src '{_digest(script)}'; style-src '{_digest(style)}'; img-src data:"
    return f"default-src 'none'; {allowed}; form-action 'none'; base-uri 'none'"


def _digest(text: str) -> str:
    return "sha256-" + base64.b64encode(hashlib.sha256(text.encode()).digest()).decode()


def _test_scores(model: Model, metrics: Mapping[str, float]) -> list[tuple[str, str, str]]:
    """Each score's name, value and interval."""
    rows = []
    for name in task_of(model.target).main_metrics:
        key = f"test_{name}"
        if key not in metrics:
            continue
        numbers = figures([metrics.get(key + end, math.nan) for end in ("", "_low", "_high")])
        value, low, high = (number.replace(",", _THIN_SPACE) for number in numbers)
        label = METRICS[name].label
        rows.append((label[0].upper() + label[1:], value, f"{low} to {high}" if low and high else "none"))
    return rows


def describe(model: Model) -> Json:
    """What the page's script knows of the model. Nothing else of the model gets into the page."""
    columns, captions = columns_of(model), model.captions
    texts, features = dict(model.schema.formulas.derive), model.codings
    others = [kind for kind in inputs_of(model) if kind.column.name not in features]  # that only formulas read
    fields = [_field(kind, captions) | {"formula": texts.get(kind.column.name)} for kind in (*columns, *others)]
    encoders, places = distinct_encoders(model.parts)
    tables = {networks.activation: networks.table for networks in model.networks if networks.table}
    return {
        "target": model.target.column,
        **model.target.for_display(),
        "label": captions.label(model.target.column),
        "unit": captions.units.get(model.target.column, ""),
        "meanings": captions.classes,
        "decimal": model.schema.notation.decimal,
        "fields": fields,
        "features": len(columns),
        "formulas": for_calculator(model.schema, fields),
        "usually_filled": sum(1 - column.gap_share for column in model.schema.columns),
        "encoders": [[kind.coding(kind.codings[n]) for kind in columns] for n in range(len(encoders))],
        "tables": [[packed(table.z, "<f8"), packed(table.a, "<f8")] for table in tables.values()],
        "parts": [_part(part, place, list(tables)) for part, place in zip(model.parts, places, strict=True)],
        "rule": vars(model.rule),
    }


def _field(kind: ExportedColumn[Any], captions: Captions) -> Json:
    name = kind.column.name
    shown = {"label": captions.label(name), "unit": captions.units.get(name, "")}
    return {"name": name, "kind": kind.column.kind, **shown, **kind.field()}


def _part(part: Part, encoder: int, tabulated: list[str]) -> Json:
    predictor = part.predictor
    return {
        "weight": float(part.weight),
        "encoder": encoder,
        **({"trees": _trees(predictor)} if isinstance(predictor, Trees) else _networks(predictor, tabulated)),
        "output": predictor.output,
        "target_coding": vars(part.target_coding) if part.target_coding else None,
    }


def _trees(trees: Trees) -> Json:
    count, leaves, units = trees.values.shape
    floats = {name: packed(getattr(trees, name)) for name in ("borders", "values", "bias")}
    whole = {"inputs": packed(trees.inputs, "<i4"), "children": packed(trees.children, "u1")}
    return {"count": count, "leaves": leaves, "units": units, **floats, **whole}


def _networks(networks: Networks, tabulated: list[str]) -> Json:
    return {
        "members": networks.members,
        "layers": [{"units": W.shape[1], "W": packed(W), "b": packed(b)} for W, b in networks.layers],
        "activation": tabulated.index(networks.activation) if networks.table else networks.activation,
        "embedding": _embedding(networks.embedding) if networks.embedding else [],
        "norms": [{"W": packed(gain), "b": packed(shift)} for gain, shift in networks.norms],
        "skip": networks.skip,
    }


def _embedding(embedding: StoredEmbedding) -> list[Json]:
    """As two layers, which have a member for each number of each network."""
    _, _, embedded, waves = embedding.mix.shape
    angles = {"units": waves, "W": packed(embedding.frequencies), "b": packed(embedding.phases)}
    mixed = {"units": embedded, "W": packed(embedding.mix), "b": packed(0 * embedding.mix[..., 0])}
    return [angles | {"numbers": embedding.numbers.tolist()}, mixed]
