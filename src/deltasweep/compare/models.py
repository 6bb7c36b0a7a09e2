"""The two sides of a comparison, and what differs between them besides their scores."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from deltasweep.metrics.predictions import Array
from deltasweep.portable.model import Captions, Model
from deltasweep.settings import DEFAULTS
from deltasweep.support.wording import count, hydra_value, listing

_HASH_DIGITS = 12


@dataclass(frozen=True)
class HeldOut:
    """What a run stored of its predictions."""

    table: pd.DataFrame  # its predictions.csv, as text
    is_its_own: bool  # False if the table is that of its sweep's winner, which has the same rows and folds
    out_of_fold: Array | None  # its networks' outputs, fold after fold


@dataclass(frozen=True)
class ComparedModel:
    name: str  # as it stands in a sentence
    model: Model | None  # a run that diverged has none
    training_rows: NDArray[np.uint64] | None = None  # their fingerprints
    source: str = ""  # such as its URI
    settings: Mapping[str, str] = field(default_factory=dict)  # as they would be typed; empty if they are not known
    tags: Mapping[str, str] = field(default_factory=dict)  # of its run
    held_out: HeldOut | None = None
    uri: str = ""  # as model= takes it, if the model is stored


def captions_of(a: ComparedModel, b: ComparedModel) -> Captions:
    """The labels that either was trained with. Where both have one, a's counts."""
    return Captions(
        labels={name: label for each in (b, a) if each.model for name, label in each.model.captions.labels.items()}
    )


def labelled(name: str, captions: Captions) -> str:
    """A name among the `differences`, with its column's label."""
    return next((f"column {label}" for column, label in captions.labels.items() if name == f"column {column}"), name)


def differences(a: ComparedModel, b: ComparedModel) -> pd.DataFrame:
    """A row for each setting, and each fact about the data, the code or the model, that is known to differ."""
    rows = [("settings", *row) for row in _settings(a, b)]
    facts = _facts(a), _facts(b)
    for (part, name), ours in facts[0].items():
        theirs = facts[1].get((part, name))
        is_in_the_settings = part == "model" and a.settings and b.settings
        if ours and theirs and ours != theirs and not is_in_the_settings:
            rows.append((part, name, ours, theirs))
    rows += [("data", *row) for row in _columns(a, b)]
    rows.sort(key=lambda row: ["settings", "model", "data", "code"].index(row[0]))
    return pd.DataFrame(rows, columns=["part", "name", "a", "b"])


def _settings(a: ComparedModel, b: ComparedModel) -> Iterator[tuple[str, str, str]]:
    """A run lacks the keys that came after its release, and a blend those in which its ingredients differ."""
    if not (a.settings and b.settings):
        return
    defaults = {key: hydra_value(value) for key, value in DEFAULTS.items()}
    for key in dict.fromkeys([*a.settings, *b.settings]):
        values = [each.settings.get(key) for each in (a, b)]
        if key == "experiment" and None in values:  # only newer runs tell
            continue
        if len({value or defaults.get(key) for value in values}) > 1:
            ours, theirs = (value or _in_place_of(key, each) for value, each in zip(values, (a, b), strict=True))
            yield key, ours, theirs


def _in_place_of(key: str, compared: ComparedModel) -> str:
    return "varies" if "blend.members" in compared.settings and key in DEFAULTS else "not set"


def _facts(compared: ComparedModel) -> dict[tuple[str, str], str | None]:
    tags, model, rows = compared.tags, compared.model, compared.training_rows
    hashes = {name.removesuffix("_hash"): text[:_HASH_DIGITS] for name, text in tags.items() if name.endswith("_hash")}
    facts = {
        ("data", "hash of the table"): hashes.pop("data", None),
        ("data", "hash of the split"): hashes.pop("split", None),
        ("data", "distinct training rows"): None if rows is None else f"{len(np.unique(rows)):,}",
        ("code", "version"): tags.get("code_version"),
        ("code", "commit"): tags.get("mlflow.source.git.commit", "")[:_HASH_DIGITS],
        **{("code", f"hash of {name}"): text for name, text in hashes.items()},
    }
    if not model:
        return facts
    hidden = dict.fromkeys(hydra_value(each.hidden) for each in model.networks)
    return facts | {
        ("data", "target"): f"{model.target.column} ({model.target.kind})",
        ("data", "classes"): listing(model.target.classes),
        ("model", "hidden units"): listing(hidden),
        ("model", "networks"): count(sum(each.members for each in model.networks), "network"),
        ("model", "trees"): count(sum(len(trees.inputs) for trees in model.trees), "tree"),
    }


def _columns(a: ComparedModel, b: ComparedModel) -> Iterator[tuple[str, str, str]]:
    if not (a.model and b.model):
        return
    ours, theirs = ({column.name: column.kind for column in model.schema.columns} for model in (a.model, b.model))
    for name in ours | theirs:
        if ours.get(name) != theirs.get(name):
            yield f"column {name}", ours.get(name, "not used"), theirs.get(name, "not used")
