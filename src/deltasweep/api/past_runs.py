"""`deltasweep.runs`"""

from collections.abc import Iterable, Mapping
from typing import Any

import pandas as pd

from deltasweep.api.model import warn_of
from deltasweep.api.request import plain, sections_of
from deltasweep.settings import TrackingSettings
from deltasweep.tracking.calls import Deletion, RunSummary
from deltasweep.tracking.past_runs import past_runs


def runs(
    where: str | None = None,
    sort: str | list[str] | None = None,
    *,
    limit: int = 50,
    delete: str | Iterable[str] | None = None,
    confirm: bool = False,
    settings: Mapping[str, Any] | None = None,
) -> pd.DataFrame:
    """Past runs and sweeps, as `deltasweep runs` lists them.

    where, sort: in MLflow's search syntax, such as "metrics.cv_roc_auc > 0.8" and "metrics.cv_roc_auc DESC".
    delete: the ids of runs. They are returned, and with `confirm=True` removed with their children, models and files.
    settings: `tracking.uri` and `tracking.experiment`, where they are not the defaults.
    """
    tracking = TrackingSettings.of(sections_of(settings, "tracking")["tracking"])
    found = past_runs(tracking, where=where, sort=plain(sort), limit=limit, delete=plain(delete), confirm=confirm)
    if isinstance(found, Deletion) and (found.left or not found.deleted):
        warn_of([found.describe("confirm=True")])
    return pd.DataFrame(found.runs, columns=list(RunSummary._fields))
