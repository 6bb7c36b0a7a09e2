"""What experiment=auto means."""

import pytest

from deltasweep.config.library import jobs_of
from deltasweep.config.presets import choose_preset


@pytest.mark.parametrize(
    ("typed", "preset", "cause"),
    [
        ("data.path=a.csv", "tuned", "experiment=plain"),
        ("data.path=a.csv experiment=auto seed=1 split.folds=3 evaluate.calibrate=true +trainer=me", "tuned", ""),
        ("data.path=a.csv train.time_limit=9 train.refit=all train.class_weight=balanced", "tuned", ""),
        ("data.path=a.csv encode.min_count=2 hydra.run.dir=here tracking.resume=last", "tuned", ""),
        ("seed=1", "plain", "the bundled table"),
        ("data.path=null", "plain", "the bundled table"),
        ("data.path=a.csv train.lr=0.3", "plain", "you set train.lr"),
        ("data.path=a.csv ++encode.bins=4", "plain", "you set encode.bins"),
        ("data.path=a.csv model=deep", "plain", "you set model"),
        ("data.path=a.csv train={lr:1}", "plain", "you set train"),
        ("data.path=a.csv auto_size=true", "plain", "you set auto_size"),
        ("data.path=a.csv model.start=folder", "plain", "model.start"),
        ("data.path=a.csv split.folds=0", "plain", "split.folds=0"),
        ("data.path=a.csv hydra.mode=MULTIRUN", "plain", "a sweep"),
        ("-m data.path=a.csv seed=0,1", "plain", "a sweep"),
    ],
)
def test_auto_is_tuned_unless_the_user_has_a_network_in_mind(typed, preset, cause):
    choice = choose_preset(typed.removeprefix("-m").split(), is_sweep=typed.startswith("-m"), folder=None)
    assert choice.preset == preset and f"Using experiment={preset}" in choice.line and cause in choice.line


@pytest.mark.parametrize(
    ("file", "text", "preset"),
    [
        ("train.yaml", "data: {target: y}\ntrain: {time_limit: 60}", "tuned"),
        ("train.yaml", "defaults: [override hydra/launcher: basic]", "tuned"),
        ("train.yaml", "train: {lr: 0.3}", "plain"),
        ("train.yaml", "split: {folds: 0}", "plain"),
        ("train.yaml", "defaults: [model: deep]", "plain"),
        ("train.yaml", "experiment: sgd", "sgd"),
        ("model/mlp.yaml", "hidden: [3]", "plain"),
    ],
)
@pytest.mark.studies
def test_a_config_folder_counts_as_typed(tmp_path, file, text, preset):
    (tmp_path / "model").mkdir()
    (tmp_path / file).write_text(text)
    jobs = jobs_of([], folder=tmp_path, has_frame=True)
    assert (jobs.preset, len(jobs)) == (preset, 6 if preset == "tuned" else 1)


@pytest.mark.parametrize(
    ("typed", "is_sweep", "is_one_run"),
    [
        ("seed=1", False, True),
        ("seed=1", True, False),
        ("seed=1,2", False, False),
        ("tracking.resume=last", False, False),
    ],
)
def test_tuned_is_one_run_unless_it_is_swept_or_resumed(typed, is_sweep, is_one_run):
    jobs = jobs_of(["experiment=tuned", typed], is_sweep=is_sweep)
    assert (jobs.is_one_run, jobs.why) == (is_one_run, "")
