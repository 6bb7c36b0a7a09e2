"""Finds the model that a user names."""

from contextlib import nullcontext
from importlib import import_module
from pathlib import Path

from deltasweep.errors import UserError
from deltasweep.settings import TrackingSettings
from deltasweep.tracking.background import BackgroundStore
from deltasweep.tracking.calls import Reader
from deltasweep.tracking.location import MODEL_FORMS
from deltasweep.tracking.records import StoredModel


def find_model(name: str | None, settings: TrackingSettings, store: BackgroundStore | None = None) -> StoredModel:
    """By a folder, a URI, or None for the latest winner. Without a `store`, one is opened if it is needed."""
    if name is not None and ":/" not in name:
        return _in_folder(name)
    with nullcontext(store) if store else BackgroundStore(settings) as opened:
        answer = opened.send(Reader.model, name)
        import_module("deltasweep.data.new_rows")  # pandas loads here while MLflow loads there
        return answer.result()


def _in_folder(name: str) -> StoredModel:
    from deltasweep.portable.model import Model

    folder = Path(name).expanduser()
    if not folder.is_dir():
        raise UserError(f"There is no folder {name!r}. {MODEL_FORMS}")
    return StoredModel(name, Model.load(folder))
