"""Finds the model that a user names."""

from pathlib import Path

from deltasweep.errors import UserError
from deltasweep.tracking.background import BackgroundStore
from deltasweep.tracking.calls import Reader
from deltasweep.tracking.location import MODEL_FORMS
from deltasweep.tracking.records import StoredModel


def find_model(name: str | None, store: BackgroundStore) -> StoredModel:
    """By a folder, a URI, or None for the latest winner."""
    answer = store.send(Reader.model, name) if name is None or ":/" in name else None
    from deltasweep.portable.model import Model  # pandas loads here while MLflow loads there

    if answer:
        return answer.result()
    folder = Path(str(name)).expanduser()
    if not folder.is_dir():
        raise UserError(f"There is no folder {name!r}. {MODEL_FORMS}")
    return StoredModel(str(name), Model.load(folder))
