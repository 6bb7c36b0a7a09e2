"""Runs and models in the store: resuming, running again, choosing and exporting them."""

from deltasweep.checks.base import Sentences, fill
from deltasweep.findings import Finding

_WHY_A_NEW_SWEEP = {
    "no_sweep": "there is no sweep to resume",
    "search": "the search has changed",
    "notes": "your own keys, such as +note, have changed",
    "registered": "the earlier one has a registered model",
    "outer_run": "the earlier one is not part of the active MLflow run",
    "split": "the split has changed",
    "setting": "{key} has changed",
    "fewer_jobs": "the earlier one has a configuration that this one lacks ({name})",
    "several_winners": "the earlier one has one winner, and this one has several tables or splits",
}


def _new_sweep(finding: Finding) -> str:
    return fill(f"Starting a new sweep, because {_WHY_A_NEW_SWEEP[finding.values['cause']]}.", finding)


SENTENCES: Sentences = {
    "resumed": "Resuming: {stored} of {jobs} configurations are already trained.",
    "new_sweep": _new_sweep,
    "data_changed": "The data has changed: {tables:listing 12} does not read as in that run, by its content or your "
    "overrides.",
    "split_changed": "The split has changed: other rows are held out than in that run, by a column or your overrides.",
    "code_changed": "That run was made by another version of deltasweep, so the numbers may differ.",
    "file_changed": "What {key} names has changed since that run.",
    "earlier_model": "The latest model whose columns {file} has is {uri}, for {target}.",
    "report_not_saved": "The report is only among the run's artifacts ({error}).",
    "no_mlmodel_file": "The model came without an MLmodel file, so deltasweep can load this folder and MLflow cannot.",
    "renamed_input": "An output is named {column}, so the input for that column is named {name!r}.",
    "no_test_scores": "The page shows no test scores. They come only with the URI of a model that was tested.",
}
