"""Settings, their messages, and composition against stock Hydra."""

import re
import shlex
import subprocess
import sys
from dataclasses import replace

import pytest
from hydra import compose, initialize_config_dir
from hydra.core.global_hydra import GlobalHydra
from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.errors import ConfigCompositionException
from hypothesis import given
from hypothesis import strategies as st
from omegaconf import OmegaConf
from support import Project

from deltasweep.config import CONF
from deltasweep.config.composer import Composer
from deltasweep.config.library import jobs_again
from deltasweep.config.messages import explain
from deltasweep.errors import UserError, redact
from deltasweep.settings import Settings
from deltasweep.settings.jobs import Job
from deltasweep.support.wording import override


@pytest.fixture
def stock():
    with initialize_config_dir(str(CONF), version_base="1.3"):
        yield lambda *overrides: OmegaConf.to_container(compose("train", list(overrides)), resolve=True)


def test_the_yaml_has_every_key_with_its_default_and_a_comment(stock):
    config = stock()
    settings = Settings.of(config)
    assert settings.split.group == "auto" and replace(settings, split=settings.split.without_auto) == Settings()
    assert len(Settings().flat()) == sum(len(value) if isinstance(value, dict) else 1 for value in config.values())
    text = (CONF / "train.yaml").read_text().partition("\nhydra:")[0] + (CONF / "model/mlp.yaml").read_text()
    assert not re.findall(r"(?m)^ *\w+: [^#\n]+$", text)


def test_fast_composition_equals_stock_hydras(stock, tmp_path):
    master = compose("train", [f"hydra.sweep.dir={tmp_path}"], return_hydra_config=True)
    composer = Composer(GlobalHydra.instance().config_loader(), master)
    jobs = [
        ["train.lr=0.1", "model.hidden=[4,2]"],
        ["model=neuron", "train.l2_lambda=${train.lr}", "train.lr=2"],
        ["~train.epochs", "+note='1e3'", "data.missing={chol:0}"],
        ["data.missing={age:1}", "++seed=4", "split.seed=${seed}"],
        ["train={lr:5}", "~cluster", "model.hidden.0=7"],
        ["experiment=deep", "model.activation=tanh"],
        ["experiment=single_neuron", "model=mlp"],
        [],
    ]
    for number, overrides in enumerate(jobs):
        composed = composer.compose(overrides, number)
        composed.save()
        saved = tmp_path / str(number) / ".hydra"
        assert composed.config == stock(*overrides)
        assert OmegaConf.to_container(OmegaConf.load(saved / "config.yaml")) == OmegaConf.to_container(
            compose("train", overrides)
        )
        assert OmegaConf.load(saved / "overrides.yaml") == overrides
        assert OmegaConf.load(saved / "hydra.yaml").hydra.job.num == number
    assert composer.compose(["seed=${hydra:job.num}"], 9).config["seed"] == 9
    for bad in ("train.lrr=1", "+train.lr=1", "~train.nothing"):
        with pytest.raises(ConfigCompositionException):
            composer.compose([bad], 0)


@pytest.mark.parametrize(
    ("argument", "message"),
    [
        ("train.lr=-1", "train.lr must be a number above 0, not -1"),
        ("train.lr=nan", "train.lr must be"),
        ("train.lr=true", "train.lr must be"),
        ("train.epochs=2.5", "whole number"),
        ("train.lrr=1", "Did you mean train.lr?"),
        ("model.lr=1", "Did you mean train.lr?"),
        ("train.rate=1", "no setting train.rate. Add --help"),
        ("lr=1", "Did you mean train.lr?"),
        ("+train.epoch=1", "Did you mean train.epochs?"),
        ("+trian.lr=1", "no setting trian"),
        ("model=nueron", "Did you mean neuron?"),
        ("model.activation=swish", "one of sigmoid, tanh, relu"),
        ("model.hidden=[16,0]", "each item is a whole number"),
        ("split.folds=1", "2 or more"),
        ("evaluate.metric=test_accuracy", "one of cv_accuracy"),
        ("evaluate.threshold=recall:2", "recall:0.9"),
        ("train.lr=0.1,0.2", "Add -m"),
        ("train.class_weight={>50K:3}", "[['>50K',3]]"),
        ("data.decimal=,", "\"data.decimal=','\""),
        ("data.path=my file (1).csv", "\"data.path='my file (1).csv'\""),
        ("data.target=Größe", "\"data.target='Größe'\""),
        ("data.target=weight(kg)", "\"data.target='weight(kg)'\""),
        ("data.drop=[Größe,age]", "\"data.drop=['Größe',age]\""),
        ("data.missing={Größe:0}", "\"data.missing=['Größe=0']\""),
    ],
)
def test_a_bad_setting_gets_a_message_that_says_what_to_change(stock, argument, message):
    with pytest.raises(Exception) as error:
        Job.of(stock(argument))
    assert message in explain(error.value)
    assert "\n" not in explain(error.value)


def test_settings_that_need_folds():
    with pytest.raises(UserError, match=r"split\.folds"):
        Settings.of({"split": {"folds": 0}, "train": {"patience": 5}})


@given(st.text("ab 1.,'\"()[]{}:=<>$é-_\\", min_size=1).filter(lambda text: "${" not in text))
def test_a_printed_override_survives_the_shell_and_hydra(value):
    (argument,) = shlex.split(override("data.target", value))
    assert str(OverridesParser.create().parse_override(argument).value()) == value


@pytest.mark.parametrize("preset", ["deep", "tuned"])
def test_a_chosen_model_wins_over_a_presets(stock, preset):
    assert stock(f"experiment={preset}", "model=neuron")["model"]["hidden"] == []


def test_passwords_are_hidden():
    assert redact("at postgresql://ann:p@ss/w@db:5432/x now") == "at postgresql://ann:***@db:5432/x now"
    for password in ("two words", "12 monkeys", "a/b c", "my p@ss word", "folded\n  line"):
        assert redact(f"uri: postgresql://ann:{password}@db/x") == "uri: postgresql://ann:***@db/x"
    assert redact("tracking.uri='https://ann:two words@host' a@b") == "tracking.uri='https://ann:***@host' a@b"
    for harmless in (
        "http://host:5000 register=heart@best",
        "postgresql://db:5432/x register=heart@best",
        "http://mlflow: refused. Set register=heart@best",
        "http://[::1]:80 a@b",
        "uri: http://h:${port}\n  register: a@b",
    ):
        assert redact(harmless) == harmless
    assert redact("postgresql://db/x?user=ann&password=secret") == "postgresql://db/x?user=ann&password=***"
    assert redact("http://127.0.0.1:5000 models:/heart@best") == "http://127.0.0.1:5000 models:/heart@best"


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("trian", "Did you mean train?"),
        ("train train.lrr=1", "Did you mean train.lr?"),
        ("train data.path=nothing.csv", "no file 'nothing.csv'"),
        ("train data.target=tagret", "Did you mean target?"),
        ("train -m train.lr=0.1,-1", "not -1"),
        ("train -m train.epochs=range(1,1000000000)", "10,000 jobs"),
        ("train train.epochs=interval(1,10)", "whole number"),
        ("train -m train.epochs=shuffle(range(1,1000000000))", "10,000 jobs"),
        ("train -m tracking.experiment=a,b", "whole sweep"),
        ("train -m experiment=null,deep", "names only"),
        ("train seed=1 --config-dir . train.lr=0", "not 0"),
        ("train tracking.uri=runs/mlflow.db", "sqlite:///runs/mlflow.db"),
        ("train device=cuda:7", "no device cuda:7"),
        ("predict output=out.csv", "input=FILE"),
    ],
)
@pytest.mark.studies
def test_the_command_refuses_with_one_line_and_no_run(tmp_path, arguments, message):
    error = Project(tmp_path).refuses(*arguments.split())
    assert message in error and error.count("\n") == 1
    assert not (tmp_path / "mlruns").exists()


@pytest.mark.slow
def test_own_labels_can_be_added_to_and_leave_later_calls_working(tmp_path):
    """In a new process, where the first call is the one with the folder."""
    (tmp_path / "train.yaml").write_text("report: {labels: {age: Age}}")
    script = f"""
import pytest
from deltasweep.api.request import jobs_from

def labels(argument, folder):
    return dict(jobs_from([argument], is_sweep=False, config_dir=folder).listed[0].settings.report.labels)

assert labels("+report.labels={{sex:Sex}}", {str(tmp_path)!r}) == {{"age": "Age", "sex": "Sex"}}
assert labels("report.labels=[['Größe','Height']]", None) == {{"Größe": "Height"}}
with pytest.raises(ValueError, match="To add to them"):
    labels("report.labels={{sex:Sex}}", {str(tmp_path)!r})
"""
    subprocess.run([sys.executable, "-c", script], check=True)


@pytest.mark.parametrize(
    ("stored", "kept"), [(["logistic", "boosting"], ("boosting",)), ("boosting", ("boosting",)), (["mean"], ())]
)
def test_a_stored_config_may_name_the_baselines_that_every_study_has(stored, kept):
    (job,) = jobs_again([{"evaluate": {"baselines": stored}}], [], is_sweep=False).listed
    assert job.settings.evaluate.baselines == kept
    with pytest.raises(UserError, match=r"evaluate.baselines must be .* boosting"):
        jobs_again([{}], ["evaluate.baselines=[logistic]"], is_sweep=False)
