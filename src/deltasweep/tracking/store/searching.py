"""An experiment's runs and sweeps, by a filter and an order in MLflow's search syntax."""

import re
from collections.abc import Iterator

from mlflow.entities import Run, ViewType
from mlflow.exceptions import MlflowException
from mlflow.utils.search_utils import SearchUtils

from deltasweep.errors import UserError
from deltasweep.support.wording import suggest
from deltasweep.tracking.calls import KIND, METRICS
from deltasweep.tracking.store.connection import Store
from deltasweep.tracking.store.entities import every

_TRAINED = " and ".join(f"tags.`{KIND}` != '{kind}'" for kind in ("configuration", "evaluation", "drift"))  # no `or`
_PARTS = {"metric": "metrics", "parameter": "params", "tag": "tags"}
_HINTS = {
    "metrics": f" Only the main scores are logged as metrics. The others are in each run's {METRICS}.",
    "params": " A sweep has only the params that all its configurations share.",
}


def top_runs(store: Store, experiment_id: str, where: str = "", order: list[str] | None = None) -> Iterator[Run]:
    """Without an order, the last to start comes first."""
    query = " and ".join(filter(None, [_TRAINED, where]))
    return every(store.client.search_runs, [experiment_id], query, ViewType.ACTIVE_ONLY, order_by=order)


def search(store: Store, experiment_id: str, where: str, sort: str) -> Iterator[Run]:
    """As the user has typed them. MLflow alone would answer a misspelt name with no runs, or with any order."""
    order = [each.strip() for each in re.findall(r"(?:`[^`]*`|[^,])+", sort)]
    try:
        tests = SearchUtils.parse_search_filter(where)
        names = [(test["type"], test["key"]) for test in tests if "NULL" not in test["comparator"]]
        names += [SearchUtils.parse_order_by_for_search_runs(each)[:2] for each in order]
        _require_known({f"{_PARTS[part]}.{key}" for part, key in names if part in _PARTS}, store, experiment_id)
        yield from top_runs(store, experiment_id, where, order)
    except MlflowException as error:
        if error.error_code != "INVALID_PARAMETER_VALUE":
            raise
        raise UserError(
            f"MLflow cannot read where= or sort= ({error.message.rstrip('.')}). Write them as in "
            '''where="metrics.cv_roc_auc > 0.8 and tags.team = 'risk'" sort="metrics.cv_roc_auc DESC"'''
        ) from None


def _require_known(names: set[str], store: Store, experiment_id: str) -> None:
    known: set[str] = set()
    for run in top_runs(store, experiment_id) if names else ():
        known |= {f"{part}.{key}" for part in _PARTS.values() for key in getattr(run.data, part)}
        if names <= known:
            return
    if known:
        name = min(names - known)
        part = name.partition(".")[0]
        hint = suggest(name, sorted(each for each in known if each.startswith(part))) + _HINTS.get(part, "")
        raise UserError(f"No run of this experiment has {name}.{hint}")
