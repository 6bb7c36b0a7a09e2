"""Where the store is, and the links into its UI. This needs no MLflow."""

import json
import os
import re
import shlex
import sys
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple
from urllib.parse import quote, unquote, urlencode

from deltasweep.errors import UserError, redact
from deltasweep.settings import TrackingSettings
from deltasweep.support.wording import joined, override

MODEL_FORMS = "Name a model by runs:/ID/model, models:/NAME@alias, models:/NAME/VERSION or its folder."
DEFAULT_PORT = TrackingSettings().port
_SQLITE = "sqlite:///"
_DEFAULT_DATABASE = "mlruns/mlflow.db"


class Outer(NamedTuple):
    """What the program around us has told MLflow: `mlflow run`, the environment, or the user's own calls."""

    uri: str | None = None  # of its store
    experiment_name: str | None = None
    experiment_id: str | None = None  # `mlflow.set_experiment` puts it into the environment too
    run_id: str | None = None
    is_handed_over: bool = False  # the run was made for us to fill, as by `mlflow run`, and is not the user's own


def outer() -> Outer:
    """It never imports MLflow: a program that has not done so has no active run."""
    names = ("TRACKING_URI", "EXPERIMENT_NAME", "EXPERIMENT_ID", "RUN_ID")
    uri, name, experiment_id, run_id = (os.environ.get(f"MLFLOW_{name}") or None for name in names)
    if fluent := sys.modules.get("mlflow.tracking.fluent"):
        active = fluent.active_run()
        if active or getattr(fluent, "_active_experiment_id", None):
            uri = sys.modules["mlflow"].get_tracking_uri()  # it may be MLflow's default store, which is not ours
        if active:
            return Outer(uri, name, experiment_id, active.info.run_id)
    return Outer(uri, name, experiment_id, run_id, is_handed_over=bool(run_id))


_NO_OUTER = Outer()


@dataclass(frozen=True)
class Location:
    uri: str
    port: int
    registry_uri: str | None = None  # of registered models, as the user wrote it
    outer: Outer = _NO_OUTER

    @classmethod
    def of(cls, settings: TrackingSettings) -> "Location":
        around = outer()
        uri = _resolved(settings.uri or around.uri or _SQLITE + _DEFAULT_DATABASE, "tracking.uri")
        if around.uri and not _is_the_store(uri, around.uri):  # here, its number would mean another experiment
            around = around._replace(experiment_id=None)
        return cls(uri, settings.port, os.environ.get("MLFLOW_REGISTRY_URI"), around)

    def separate_registry(self) -> "Location | None":
        """Where models are registered, if that is another store."""
        uri = _resolved(self.registry_uri, "MLFLOW_REGISTRY_URI") if self.registry_uri else self.uri
        return Location(uri, self.port) if uri != self.uri else None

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

    @property
    def artifacts_uri(self) -> str:
        if self.database:
            return self.artifacts.as_uri()
        # Other databases have little room for it, and a quoted letter such as ж takes six characters.
        return "file://" + re.sub(r"[%?#;\t\r\n]", lambda match: quote(match[0]), str(self.artifacts))

    @property
    def has_default_port(self) -> bool:
        return self.port == DEFAULT_PORT

    @property
    def port_file(self) -> Path:
        """Holds the port that the UI last took, unless that was the default."""
        return Path(f"{self.database}.port") if self.database else self.artifacts.with_name("ui.port")

    def __str__(self) -> str:
        return str(self.database or redact(self.uri))

    def link(self, page: str) -> str:
        """The whole address of a page of the UI."""
        if self.is_server:
            return f"{_without_password(self.uri).rstrip('/')}/{page}"
        return f"http://127.0.0.1:{self.port_of_links}/{page}"

    @property
    def port_of_links(self) -> int:
        if self.has_default_port:
            with suppress(OSError, ValueError):
                return int(self.port_file.read_text())
        return self.port

    def command(self, *words: str) -> str:
        """It names the store, so that it works in any folder."""
        return " ".join(["deltasweep", *words, override("tracking.uri", _without_password(self.uri))])

    def how_to_use(self, model_uri: str) -> str:
        """In Markdown. A block of code would make the UI's whole page as wide as its longest line."""
        command = self.command("predict", override("model", model_uri), "input=new.csv output=predictions.csv")
        python = ["import mlflow, pandas", f"mlflow.set_tracking_uri({_without_password(self.uri)!r})"]
        stores = [self.uri]
        if registry := self.separate_registry():
            stores.append(registry.uri)
            command = f"MLFLOW_REGISTRY_URI={shlex.quote(_without_password(registry.uri))} {command}"
            python.append(f"mlflow.set_registry_uri({_without_password(registry.uri)!r})")
        python.append(f"mlflow.pyfunc.load_model({model_uri!r}).predict(pandas.read_csv('new.csv'))")
        paragraphs = [f"**To use it:** {_as_code(command)}", f"**In Python:** {_as_code('; '.join(python))}"]
        if names := dict.fromkeys(name for uri in stores for name in _variables_to_log_in(uri)):
            paragraphs.append(f"To log in, first set {joined([_as_code(name) for name in names])} in the environment.")
        return "\n\n".join(paragraphs)

    def hide(self, text: str) -> str:
        """The text without the store's passwords, even where a library quoted only a piece of one."""
        for uri in (self.uri, self.registry_uri or ""):
            for piece in _pieces_of_password(uri):
                text = re.sub(rf"(?<!\w){re.escape(piece)}(?!\w)", "***", text)
        return redact(text)

    def explain(self, message: str) -> UserError:
        return UserError(self.hide(message))


def page_of_run(experiment_id: str, run_id: str, artifact: str = "") -> str:
    return _page(f"{experiment_id}/runs/{run_id}" + (f"/artifacts/{artifact}" if artifact else ""), {})


def page_of_runs(experiment_id: str) -> str:
    """Without a filter and an order of its own, the table would keep those of the last link that was opened."""
    view = {"searchFilter": "", "orderByKey": "attributes.start_time", "orderByAsc": "false"}
    return _page(f"{experiment_id}/runs", view)


def page_of_charts(experiment_id: str, run_id: str) -> str:
    """While a run trains, its curves are its only charts."""
    return _page(f"{experiment_id}/runs/{run_id}/model-metrics", {})


def page_of_curves(experiment_id: str, run_id: str) -> str:
    """Both cost curves in one chart."""
    names = ["train_cost", "val_cost"]
    query = {"runs": [run_id], "experiments": [experiment_id], "metric": names[0], "plot_metric_keys": names}
    return f"#/metric?{urlencode({key: json.dumps(value) for key, value in query.items()})}&x_axis=step"


def page_of_view(experiment_id: str, key: str, *, charts: bool = False) -> str:
    """A view of the runs that is saved in the experiment."""
    return _page(f"{experiment_id}/runs", {"viewStateShareKey": key} | ({"compareRunsMode": "CHART"} if charts else {}))


def _page(path: str, query: dict[str, str]) -> str:
    """Without `workflowType`, the UI turns to its pages for language models."""
    return f"#/experiments/{path}?{urlencode({'workflowType': 'machine_learning'} | query)}"


def as_links(pages: Mapping[str, str]) -> str:
    """In Markdown."""
    return " · ".join(f"[{text}]({page})" for text, page in pages.items())


def _as_code(text: str) -> str:
    fence = "`" * (text.count("`") + 1)
    return f"{fence} {text} {fence}"


def _without_password(uri: str) -> str:
    """A server and PostgreSQL can take it from the environment. For any other store, *** marks its place."""
    uri = re.sub(r"^(https?://).*@", r"\1", uri)
    return redact(re.sub(r"^(postgresql[+\w]*://[^:/]*):.*@", r"\1@", uri))


def _variables_to_log_in(uri: str) -> list[str]:
    if _without_password(uri) == redact(uri):
        return []
    return ["MLFLOW_TRACKING_USERNAME", "MLFLOW_TRACKING_PASSWORD"] if uri.startswith("http") else ["PGPASSWORD"]


def _pieces_of_password(uri: str) -> list[str]:
    """The longest first."""
    found = re.search(r"://[^:/]*:(.+)@", uri)
    if not found:
        return []
    password = found[1]
    pieces = {piece for piece in re.split("[@/:?#]", password) if len(piece) > 3}
    return sorted(pieces | {password, unquote(password)}, key=len, reverse=True)


def _resolved(uri: str, setting: str) -> str:
    """A SQLite file gets its full path, and a kind of store that cannot be used is refused."""
    if uri.startswith(_SQLITE):
        database = Path(unquote(uri.removeprefix(_SQLITE).partition("?")[0])).expanduser().resolve()
        if not database.exists() and any(database.parent.glob("*/meta.yaml")):
            raise _folder_store(database.parent, setting)
        return sqlite_uri(database)
    if re.match(r"databricks(-uc)?($|:)", uri):
        raise UserError(
            f"{redact(uri)} is a Databricks workspace, which deltasweep does not connect to. "
            f"Set {setting} to a database or to an MLflow server."
        )
    if "://" not in uri and uri.endswith((".db", ".sqlite", ".sqlite3")):
        raise UserError(f"A database is named by a URI. Write {override(setting, _SQLITE + uri)}")
    if uri.startswith("file:") or "://" not in uri:
        raise _folder_store(Path(re.sub("^file:(//)?", "", uri)), setting)
    return uri


def _is_the_store(uri: str, other: str) -> bool:
    with suppress(UserError):
        return _without_password(_resolved(other, "")).rstrip("/") == _without_password(uri).rstrip("/")
    return False


def sqlite_uri(database: Path) -> str:
    return _SQLITE + re.sub("[%?]", lambda match: quote(match[0]), str(database))


def _folder_store(folder: Path, setting: str) -> UserError:
    return UserError(
        f"{folder} is a folder-style store, which MLflow no longer opens. Use a database, as in "
        f"{setting}=sqlite:///runs/mlflow.db. To bring old runs along, first run: mlflow migrate-filestore "
        f"--source {folder} --target sqlite:///{folder}/mlflow.db"
    )
