"""The real tables of the quality benchmark."""

from collections.abc import Iterator
from pathlib import Path

from sklearn import datasets

from deltasweep.data.dataset import Dataset
from deltasweep.data.loading import load, read_training_table
from deltasweep.settings import DataSettings

# Public files, by the names that they usually have. Copies and subsets of one table are listed once.
KNOWN = {
    "fedesoriano_918.csv": {"target": "HeartDisease", "missing": {"Cholesterol": 0}},
    "framingham.csv": {"target": "TenYearCHD"},
    "heart_failure_thousands.csv": {"target": "DEATH_EVENT"},
    "pima_diabetes.csv": {"target": "Outcome"},
    "titanic.csv": {"target": "Survived"},
    "telco_churn.csv": {"target": "Churn"},
    "penguins.csv": {"target": "species"},
    "winequality-red.csv": {"target": "quality"},
    "cardio_train.csv": {"target": "cardio"},
}
SCIKIT_LEARN = ("breast_cancer", "wine", "iris", "digits")


def read(settings: DataSettings) -> Dataset:
    return load(read_training_table(settings), settings)


def tables(folder: Path | None, scratch: Path) -> Iterator[tuple[str, DataSettings]]:
    """The bundled table, the known files in the folder, and scikit-learn's own tables."""
    yield "cleveland", DataSettings()
    for name, settings in KNOWN.items():
        if folder and (folder / name).exists():
            yield Path(name).stem, DataSettings(path=str(folder / name), **settings)
    for name in SCIKIT_LEARN:
        getattr(datasets, f"load_{name}")(as_frame=True).frame.to_csv(scratch / f"{name}.csv", index=False)
        yield name, DataSettings(path=str(scratch / f"{name}.csv"))
