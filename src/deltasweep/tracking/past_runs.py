"""Lists or deletes past runs. The command line and the API share this."""

import re
from typing import Any, NamedTuple

from deltasweep.errors import UserError
from deltasweep.settings import TrackingSettings
from deltasweep.tracking.background import BackgroundStore, Deleter, Reader
from deltasweep.tracking.calls import Deletion, RunSummary


class Listing(NamedTuple):
    runs: list[RunSummary]
    has_more: bool
    experiment: str


def past_runs(
    settings: TrackingSettings, *, where: Any, sort: Any, limit: Any, delete: Any, confirm: Any
) -> Listing | Deletion:
    """It takes the keys of `deltasweep runs`."""
    if type(limit) is not int or limit < 1:
        raise UserError(f"limit must be a whole number above 0, not {limit!r}.")
    if not isinstance(confirm, bool):
        raise UserError(f"confirm must be true or false, not {confirm!r}.")
    run_ids = _items(delete)
    if not run_ids and (confirm or delete is not None):
        raise UserError("Name the runs to delete with delete=ID, or delete=ID,ID.")
    if run_ids and (where or sort):
        raise UserError("delete takes the ids of runs, so where and sort do not apply. Leave them out.")
    with BackgroundStore(settings) as store:
        if run_ids:
            return store.send(Deleter.delete, run_ids, confirm=confirm).result()
        order = ",".join(map(str, sort)) if isinstance(sort, list) else str(sort or "")
        found = store.send(Reader.runs, limit + 1, str(where or "").strip(), order.strip()).result()
        return Listing(found[:limit], len(found) > limit, store.send(Reader.experiment).result())


def _items(value: Any) -> list[str]:
    """Of a list, or of one that is typed with or without its brackets."""
    return [] if value is None else list(dict.fromkeys(re.findall(r"""[^\s,\[\]'"]+""", str(value))))
