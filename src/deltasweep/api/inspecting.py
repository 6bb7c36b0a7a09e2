"""`deltasweep.inspect`"""

from collections.abc import Hashable, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from deltasweep.api.request import Request
from deltasweep.errors import UserError
from deltasweep.inspection import Inspection, inspections


def inspect(
    frame: Any = None,
    target: Hashable | list[str] | None = None,
    *,
    preset: str | None = None,
    settings: Mapping[str, Any] | None = None,
    config_dir: str | Path | None = None,
) -> Inspection:
    """Read and split a table as `train` would with these arguments, and train nothing.

    The result prints as `deltasweep inspect` does. It has `columns`, `left_out`, `target`, `split`, `findings`,
    `notices` and `to_dict()`.
    """
    request = Request.of(frame, target, preset, settings, None, config_dir)
    found, *others = inspections(request.tables, request.jobs)
    if others:
        raise UserError("This preset reads or splits the table in several ways. Give one value for each such key.")
    found = replace(found, dataset=replace(found.dataset, findings=request.findings() + found.dataset.findings))
    found.about_the_split()  # so that a table that cannot be split is refused here
    return found
