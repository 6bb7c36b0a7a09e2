"""What the page's script knows of the model, as JSON values. Nothing else of the model gets into the page."""

from typing import Any

from deltasweep.export.columns import columns_of
from deltasweep.export.columns.base import Json, Kind, packed
from deltasweep.portable.captions import Captions
from deltasweep.portable.model import Model, Part
from deltasweep.portable.parts import distinct_encoders


def describe(model: Model) -> Json:
    columns, captions = columns_of(model), model.captions
    encoders, places = distinct_encoders(model.parts)
    tables = {part.networks.activation: part.networks.table for part in model.parts if part.networks.table}
    return {
        "target": model.target.column,
        **model.target.for_display(),
        "label": captions.label(model.target.column),
        "unit": captions.units.get(model.target.column, ""),
        "meanings": captions.classes,
        "decimal": model.schema.notation.decimal,
        "fields": [_field(kind, captions) for kind in columns],
        "usually_filled": sum(1 - column.gap_share for column in model.schema.columns),
        "encoders": [[kind.coding(kind.codings[n]) for kind in columns] for n in range(len(encoders))],
        "tables": [[packed(table.z, "<f8"), packed(table.a, "<f8")] for table in tables.values()],
        "parts": [_part(part, place, list(tables)) for part, place in zip(model.parts, places, strict=True)],
        "rule": vars(model.rule),
    }


def _field(kind: Kind[Any], captions: Captions) -> Json:
    name = kind.column.name
    shown = {"label": captions.label(name), "unit": captions.units.get(name, "")}
    return {"name": name, "kind": kind.column.kind, **shown, **kind.field()}


def _part(part: Part, encoder: int, tabulated: list[str]) -> Json:
    networks = part.networks
    return {
        "weight": float(part.weight),
        "encoder": encoder,
        "members": len(networks.layers[0][0]),
        "layers": [{"units": W.shape[1], "W": packed(W), "b": packed(b)} for W, b in networks.layers],
        "activation": tabulated.index(networks.activation) if networks.table else networks.activation,
        "output": networks.output,
        "target_coding": vars(part.target_coding) if part.target_coding else None,
    }
