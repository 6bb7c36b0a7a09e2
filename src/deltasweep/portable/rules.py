"""The kinds of model. Each has a rule, by which its outputs become the columns that it returns."""

from .classification import ClassTarget, Decision, typed
from .regression import Band, NumberTarget, TargetCoding
from .schema import Target
from .survival import Periods, Risks, TimeTarget

__all__ = ["RULES", "AnyTargetCoding", "Band", "Decision", "Rule", "typed"]

Rule = Decision | Band | Risks
AnyTargetCoding = TargetCoding | Periods  # how one fold's network sees the target

# A stored model names its rule, and that says what its other parts are.
RULES: dict[str, tuple[type[Target], type[Rule], type[AnyTargetCoding] | None]] = {
    "decision": (ClassTarget, Decision, None),
    "band": (NumberTarget, Band, TargetCoding),
    "risks": (TimeTarget, Risks, Periods),
}
