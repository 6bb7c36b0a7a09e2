"""Where the store is, and the links into its UI. This needs no MLflow."""

import os
import re
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import quote, unquote, urlencode

from deltasweep.errors import UserError, redact
from deltasweep.overrides import override
from deltasweep.settings import TrackingSettings

MODEL_FORMS = "Set model= to runs:/ID/model, models:/NAME@alias, models:/NAME/VERSION or a model's folder."
_SQLITE = "sqlite:///"


@dataclass(frozen=True)
class Location:
    uri: str
    port: int

    @classmethod
    def of(cls, settings: TrackingSettings) -> "Location":
        uri = settings.uri or os.environ.get("MLFLOW_TRACKING_URI") or f"{_SQLITE}mlruns/mlflow.db"
        if uri.startswith(_SQLITE):
            database = Path(unquote(uri.removeprefix(_SQLITE).partition("?")[0])).expanduser().resolve()
            if not database.exists() and any(database.parent.glob("*/meta.yaml")):
                raise _folder_store(database.parent)
            uri = sqlite_uri(database)
        elif "://" not in uri and uri.endswith((".db", ".sqlite", ".sqlite3")):
            raise UserError(f"A database is named by a URI. Write {override('tracking.uri', _SQLITE + uri)}")
        elif uri.startswith("file:") or "://" not in uri:
            raise _folder_store(Path(re.sub("^file:(//)?", "", uri)))
        return cls(uri, settings.port)

    @property
    def database(self) -> Path | None:
        """The file, if the store is SQLite."""
        return Path(unquote(self.uri.removeprefix(_SQLITE))) if self.uri.startswith(_SQLITE) else None

    @property
    def is_server(self) -> bool:
        return self.uri.startswith(("http://", "https://"))

    @property
    def artifacts(self) -> Path:
        """Where a new experiment keeps its files, unless a server does that."""
        return (self.database.parent if self.database else Path("mlruns").resolve()) / "artifacts"

    def __str__(self) -> str:
        return str(self.database or redact(self.uri))

    def link(self, experiment_id: str, run_id: str | None = None) -> str:
        base = re.sub(r"://\S*@", "://", self.uri).rstrip("/") if self.is_server else f"http://127.0.0.1:{self.port}"
        run = f"/{run_id}" if run_id else ""
        return f"{base}/#/experiments/{experiment_id}/runs{run}?workflowType=machine_learning"

    def link_to_children(self, experiment_id: str, parent: str, metric: str) -> str:
        """A sweep's configurations in the runs table, the best first."""
        view = {
            "searchFilter": f"tags.mlflow.parentRunId='{parent}'",
            "orderByKey": f"metrics.`{metric}`",
            "orderByAsc": str(metric.endswith("log_loss")).lower(),
        }
        return f"{self.link(experiment_id)}&{urlencode(view)}"

    def explain(self, message: str) -> UserError:
        """An error whose message has lost the password, even where a library quoted only a piece of it."""
        if password := re.search(r"://[^:/]*:(.+)@", self.uri):
            pieces = {password[1], unquote(password[1]), *(p for p in re.split("[@/:?#]", password[1]) if len(p) > 3)}
            for piece in sorted(pieces, key=len, reverse=True):
                message = re.sub(rf"(?<!\w){re.escape(piece)}(?!\w)", "***", message)
        return UserError(redact(message))


def sqlite_uri(database: Path) -> str:
    return _SQLITE + re.sub("[%?]", lambda match: quote(match[0]), str(database))


def _folder_store(folder: Path) -> UserError:
    return UserError(
        f"{folder} is a folder-style store, which MLflow no longer opens. Use a database, as in "
        f"tracking.uri=sqlite:///runs/mlflow.db. To bring old runs along, first run: mlflow migrate-filestore "
        f"--source {folder} --target sqlite:///{folder}/mlflow.db"
    )
