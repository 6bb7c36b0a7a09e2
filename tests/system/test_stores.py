"""What the store's process does with the records that it is given, on a real store."""

import pytest
from support import patients

from deltasweep.settings import TrackingSettings
from deltasweep.tracking.background import BackgroundStore
from deltasweep.tracking.calls import Reader

SHORT = ["train.epochs=5", "split.folds=2", "tracking.curve_points=5"]


def ask(project, method, *arguments, **settings):
    with project.entered(), BackgroundStore(TrackingSettings(**settings)) as store:
        return store.send(method, *arguments).result()


@pytest.fixture
def sweep(project):
    patients().to_csv(project.folder / "t.csv", index=False)
    return ["train", "-m", "data.path=t.csv", *SHORT, "train.lr=0.1,0.5"]


def test_every_form_of_uri_finds_the_training_rows_and_the_metrics(project, sweep):
    project.run(*sweep, "tracking.register=ward@best")
    (parent,), client = project.runs("sweep"), project.client
    top, (first, second, *_) = parent.info.run_id, project.children(parent)
    client.log_text(top, "all", "training_rows.npy")
    uris = [None, f"runs:/{top}/model", f"models:/{parent.data.tags['model_id']}", f"{parent.info.artifact_uri}/model"]
    for uri in [*uris, "models:/ward@best", "models:/ward/1", "models:/ward/latest"]:
        found = ask(project, Reader.model, uri)
        assert (found.training_rows, found.metrics) == (b"all", parent.data.metrics), uri

    client.set_tag(second.info.run_id, "deltasweep.cohort", "b")
    client.log_text(top, "its own", "training_rows/b.npy")
    for child, rows in ((first, b"all"), (second, b"its own")):
        found = ask(project, Reader.model, f"runs:/{child.info.run_id}/model")
        assert (found.training_rows, found.metrics) == (rows, child.data.metrics)

    (project.database.parent / "artifacts" / top / "artifacts/training_rows.npy").unlink()
    assert ask(project, Reader.model, None).training_rows is None


def test_a_blend_is_no_configuration_and_resuming_deletes_it(project, sweep):
    project.run(*sweep)
    (parent,), client = project.runs("sweep"), project.client
    tags = {"deltasweep.kind": "configuration", "deltasweep.key": "new", "deltasweep.blend": "true"}
    blend = client.create_run(parent.info.experiment_id, tags=tags | {"mlflow.parentRunId": parent.info.run_id})
    client.set_terminated(blend.info.run_id)
    configs = ask(project, Reader.configs, blend.info.run_id)
    assert configs == ask(project, Reader.configs, parent.info.run_id) and len(configs.texts) == 2

    assert "2 of 2" in project.run(*sweep, "tracking.resume=last").stdout
    assert client.get_run(blend.info.run_id).info.lifecycle_stage == "deleted"
