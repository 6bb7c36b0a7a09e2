"""What is trained is kept, whatever fails afterwards."""

import pytest

from deltasweep.study import evaluating
from deltasweep.tracking.store.runs import Runs

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("no_report")]

SHORT = ["train.epochs=10", "split.folds=2"]


def test_a_failure_after_training_keeps_the_model_and_its_scores(project, monkeypatch):
    def fail(*_):
        raise OSError("no room")

    monkeypatch.setattr(evaluating, "examine", fail)
    assert "no room" in project.refuses("train", *SHORT)
    (run,) = project.runs()
    assert run.info.status == "FAILED" and "cv_log_loss" in run.data.metrics
    assert project.artifact(run, "model/weights.safetensors").stat().st_size


def test_a_programming_error_in_the_writer_keeps_its_traceback(project, monkeypatch):
    monkeypatch.setattr(Runs, "log_dataset", lambda *_: {}["slip"])
    with pytest.raises(RuntimeError, match="KeyError") as error:
        project.run("train", *SHORT, env={"HYDRA_FULL_ERROR": "1"})
    assert "in begin" in error.value.__notes__[0] and "disk" not in str(error.value)


@pytest.mark.soak
def test_a_search_resumes_and_extends_to_the_uninterrupted_one(new_project):
    search = ["train", "train.lr=tag(log,interval(0.01,3))", "search.round_size=4", *SHORT]
    resumed, straight = new_project(), new_project()
    resumed.run(*search, "search.trials=4")
    before = {child.info.run_id for child in resumed.runs("configuration")}
    assert "Resuming: 4 of 4" in resumed.run(*search, "search.trials=12", "tracking.resume=last").stdout
    straight.run(*search, "search.trials=12")

    (ours,), (theirs,) = resumed.runs("sweep"), straight.runs("sweep")
    assert "resumed" in ours.data.tags["findings"].split()
    assert before < {child.info.run_id for child in resumed.children(ours)}
    assert {c.info.run_name for c in resumed.children(ours)} == {c.info.run_name for c in straight.children(theirs)}
    assert ours.data.metrics == pytest.approx(theirs.data.metrics, abs=1e-5)
