"""The model that a command takes for its input when `model=` is left out."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from deltasweep.data import new_rows
from deltasweep.data.reading.grid import Grid
from deltasweep.data.targets import target_kind
from deltasweep.errors import UserError
from deltasweep.findings import Finding, note
from deltasweep.portable.cells import plain_text
from deltasweep.support.wording import listing
from deltasweep.tracking.calls import Latest, only_winner


def choose_model(
    latest: Sequence[Latest],
    source: Path,
    data: Mapping[str, Any],
    tell: Callable[[Finding], None],
    labelled: bool,
    grid: Grid | None = None,
) -> str:
    """The URI of the latest model whose columns the input has. With none, the latest will say what it lacks."""
    fitting = _fitting(latest, source, data, labelled, grid) if len(latest) > 1 else []
    if not fitting:
        return only_winner([latest[0].uri], latest[0].passed)
    by_target: dict[str, Latest] = {}
    for each in fitting:
        by_target.setdefault(_target_of(each), each)
    if len(by_target) > 1:
        choices = listing([f"model={each.uri} for {target}" for target, each in by_target.items()], 5)
        raise UserError(f"Models of different targets fit the columns of {source.name}. Choose one: {choices}")
    uri = only_winner([each.uri for each in fitting if each.run_id == fitting[0].run_id], fitting[0].passed)
    if uri != latest[0].uri:
        tell(note("earlier_model", file=source.name, uri=uri, target=_target_of(fitting[0])))
    return uri


def _fitting(
    latest: Sequence[Latest], source: Path, data: Mapping[str, Any], labelled: bool, grid: Grid | None
) -> list[Latest]:
    """For scoring, those whose target is in the input too, if there are any."""
    fitting, with_labels, table = [], [], None
    for each in latest:
        with suppress(UserError):
            settings = new_rows.settings_for(each.model, data)
            if table is None or table.header:  # a file without a header gets its names from each model
                table = new_rows.read_new_table(source, each.model, settings, grid)
            each.model.schema.places(table.cells)
            fitting.append(each)
            sources = each.model.schema.formulas.sources_of([settings.target])  # if it is derived
            needed = [column.name for column in sources] or [settings.target]
            if labelled and set(map(plain_text, needed)) <= set(map(plain_text, table.cells.columns)):
                with_labels.append(each)
    return with_labels or fitting


def _target_of(stored: Latest) -> str:
    target = stored.model.target
    columns = " and ".join(repr(column.name) for column in target_kind(target).columns)
    return f"{columns} ({target.kind})"
