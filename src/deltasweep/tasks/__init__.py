"""What differs between predicting a class and predicting a number. The rest of the study asks a `Task`."""

from deltasweep.portable.schema import Target
from deltasweep.tasks.base import Task
from deltasweep.tasks.classification import Classification
from deltasweep.tasks.regression import Regression

__all__ = ["Task", "task_of"]


def task_of(target: Target) -> Task:
    return Classification(target) if target.classes else Regression(target)
