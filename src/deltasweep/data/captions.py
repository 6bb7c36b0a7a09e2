"""A model's captions: the bundled table's own, and those that the `report` keys give."""

from collections.abc import Sequence
from dataclasses import replace

from deltasweep.data.dataset import Dataset
from deltasweep.data.reading.table import HEART
from deltasweep.data.targets import target_kind
from deltasweep.errors import UserError
from deltasweep.portable.cells import plain_text
from deltasweep.portable.model import Captions, Model
from deltasweep.portable.schema import Target
from deltasweep.settings import ReportSettings, Settings
from deltasweep.support.wording import listing, suggest

_HEART = Captions(
    title="Does this patient have heart disease?",
    table=f"{HEART.name} (the Cleveland patients of UCI's Heart Disease data)",
    labels={
        "age": "Age",
        "sex": "Sex",
        "cp": "Type of chest pain",
        "trestbps": "Blood pressure at rest",
        "chol": "Serum cholesterol",
        "fbs": "Fasting blood sugar over 120 mg/dl",
        "restecg": "ECG at rest",
        "thalach": "Highest heart rate in exercise",
        "exang": "Angina in exercise",
        "oldpeak": "ST depression in exercise",
        "slope": "ST slope at peak exercise",
        "ca": "Major vessels coloured in fluoroscopy",
        "thal": "Thallium scan",
        "target": "Diagnosis",
    },
    units={"age": "years", "trestbps": "mm Hg", "chol": "mg/dl", "thalach": "beats/min", "oldpeak": "mm"},
    classes={"0": "no heart disease", "1": "heart disease"},
)


def own_captions(table: str, has_path: bool, target: Target) -> Captions:
    """Another file with the bundled table's name and columns gets none: in Kaggle's, 1 means healthy."""
    if has_path or table != HEART.name:
        return Captions(table=table, units=target.units)
    return _HEART if target.column == "target" else replace(_HEART, title=None, classes={})


def captions_of(dataset: Dataset, settings: Settings) -> Captions:
    own = own_captions(dataset.name, bool(settings.data.path), dataset.target)
    return _with_given(own, settings.report, [str(name) for name in dataset.table.cells], dataset.target)


def _with_given(captions: Captions, given: ReportSettings, columns: Sequence[str], target: Target) -> Captions:
    """What the settings give replaces what was there. They may name any of the `columns`."""
    return replace(
        captions,
        title=given.title or captions.title,
        labels=captions.labels | _by_name(given.labels, columns, "report.labels", "columns"),
        units=captions.units | _by_name(given.units, columns, "report.units", "columns"),
        classes=captions.classes | _by_name(given.classes, target.classes, "report.classes", "classes"),
    )


def recaptioned(model: Model, given: ReportSettings) -> Model:
    """A stored model, with the captions that a later command gives it."""
    columns = [*model.schema.columns, *model.schema.inputs, *target_kind(model.target).columns]
    names = list(dict.fromkeys([*(column.name for column in columns), *model.captions.labels]))
    return replace(model, captions=_with_given(model.captions, given, names, model.target))


def _by_name(texts: Sequence[tuple[str, str]], known: Sequence[str], key: str, what: str) -> dict[str, str]:
    """A name is found as it is written, or else in any letter case."""
    found = {}
    for name, text in texts:
        alike = [name] if name in known else [other for other in known if plain_text(other) == plain_text(name)]
        if not alike:
            choices = f"The {what} are {listing(known, 30)}." if known else f"This model has no {what}."
            raise UserError(f"{key} names {name!r}, which is not there.{suggest(name, known)} {choices}")
        found[alike[0]] = text
    return found
