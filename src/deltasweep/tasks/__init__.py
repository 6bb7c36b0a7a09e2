"""What differs with the kind of target. The rest of the study asks a `Task`."""

from deltasweep.portable.schema import Target
from deltasweep.tasks.base import Task
from deltasweep.tasks.classification import Classification
from deltasweep.tasks.regression import Regression
from deltasweep.tasks.survival import Survival

__all__ = ["Task", "task_of"]

_TASKS: dict[str, type[Task]] = {"classification": Classification, "regression": Regression, "survival": Survival}


def task_of(target: Target) -> Task:
    return _TASKS[target.kind](target)
