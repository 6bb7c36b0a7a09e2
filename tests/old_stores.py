"""Stores as older releases of MLflow and of deltasweep left them."""

import tarfile
from pathlib import Path

import sqlalchemy
from alembic import command
from mlflow.store.db.utils import _get_alembic_config
from mlflow.store.tracking.dbmodels.initial_models import Base

OLD_REVISION = "acf3f17fdcc7"  # from 2023


def make_old_store(uri):
    """An empty one, built with MLflow's own migrations."""
    Base.metadata.create_all(sqlalchemy.create_engine(uri, poolclass=sqlalchemy.NullPool))
    _migrate(uri, OLD_REVISION)


def unpack_store_of_format_2(folder):
    """A project folder in which commit b6b8e4b ran these commands. Only its pictures were deleted, to keep it small.

        short="data.path=patients.csv train.epochs=30 split.folds=2 tracking.curve_points=5"
        deltasweep train -m $short train.lr=0.1,0.5 encode.bins=3 encode.flag_gaps=true train.bag=true \\
            evaluate.blend=true evaluate.calibrate=true tracking.register=classes@best
        deltasweep train $short data.target=age data.task=regression data.transform=log tracking.register=number@best
        deltasweep evaluate input=new.csv model=models:/classes@best
        deltasweep predict input=new.csv model=models:/NAME@best output=NAME.csv

    metrics.json holds what the first three gave with --json.
    """
    _unpack("store_format_2.tar.xz", folder)


def unpack_store_of_format_3(folder):
    """The same for commit 8e53f20, without its pictures and reports. The table has a date, a text and a rare ward.

        short="data.path=patients.csv train.epochs=30 split.folds=2 tracking.curve_points=5"
        short="$short data.dates=auto data.text=auto"
        deltasweep train -m $short data.drop=[days,died] train.lr=0.1,0.5 train.bag=true evaluate.blend=true \\
            tracking.register=classes@best
        deltasweep train $short data.drop=[days,died] data.target=age tracking.register=number@best
        deltasweep train $short data.target=days data.event=died tracking.register=risk@best
        deltasweep evaluate input=new.csv model=models:/classes@best
        deltasweep drift input=new.csv model=models:/classes@best
        deltasweep predict input=new.csv model=models:/NAME@best output=NAME.csv
    """
    _unpack("store_format_3.tar.xz", folder)


def _unpack(name, folder):
    with tarfile.open(Path(__file__).with_name(name)) as archive:
        archive.extraction_filter = getattr(tarfile, "data_filter", None)  # new in Python 3.11.4
        archive.extractall(folder)
    _migrate(f"sqlite:///{folder}/mlruns/mlflow.db", "head")  # as its owner would, under a newer MLflow


def _migrate(uri, revision):
    config = _get_alembic_config(uri)
    with sqlalchemy.create_engine(uri, poolclass=sqlalchemy.NullPool).begin() as connection:
        config.attributes["connection"] = connection
        command.upgrade(config, revision)
