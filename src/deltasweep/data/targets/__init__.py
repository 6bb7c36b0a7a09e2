"""How each kind of target is recognised, read, stratified and described."""

from deltasweep.data.reading.table import Table
from deltasweep.data.targets.base import Found, TargetKind
from deltasweep.data.targets.classification import Classes
from deltasweep.data.targets.regression import Quantities
from deltasweep.data.targets.survival import Times
from deltasweep.portable.cells import Notation
from deltasweep.portable.schema import Target
from deltasweep.settings import DataSettings

__all__ = ["TargetKind", "find_target", "target_kind"]

# In the order in which they are tried. Any column can be read as classes.
_KINDS: dict[str, type[TargetKind]] = {"survival": Times, "regression": Quantities, "classification": Classes}


def target_kind(target: Target) -> TargetKind:
    return _KINDS[target.kind](target)


def find_target(table: Table, settings: DataSettings, notation: Notation) -> Found:
    return next(filter(None, (kind.find(table, settings, notation) for kind in _KINDS.values())))
