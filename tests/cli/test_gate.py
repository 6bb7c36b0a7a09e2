"""`evaluate.require` and `fail_on`, in the commands and in Python."""

import json
import math
import shlex

import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.metrics import roc_auc_score
from support import patients, splits_of, train

import deltasweep
from deltasweep.config.library import jobs_of
from deltasweep.settings import Settings
from deltasweep.study.gate import Gate

pytestmark = [pytest.mark.slow, pytest.mark.filterwarnings("ignore::deltasweep.Notice")]

QUICK = {"train.epochs": 20, "split.folds": 2}


@pytest.fixture(scope="module")
def result():
    return train(patients(), QUICK)


def reasons(findings):
    return [each["values"] for each in findings if each["code"] in ("requirement_not_met", "forbidden_finding")]


@given(st.sampled_from([-1, 0.5, 0.8, 2e3]), st.sampled_from([">=", "<=", ">", "<"]), st.sampled_from([-1, 0.8, 2e3]))
def test_a_comparison_means_what_it_does_in_python_and_no_undefined_score_meets_it(score, sign, bound):
    gate = Gate.of(Settings.of({"evaluate": {"require": {"m": f"{sign} {bound}"}}}), "train")
    assert (not gate.unmet({"m": score}, [])) == eval(f"{score} {sign} {bound}")
    assert all(gate.unmet(metrics, []) for metrics in ({}, {"m": math.nan}, {"m": math.inf}, {"m": -math.inf}))


@pytest.mark.parametrize(
    ("typed", "message"),
    [
        ("evaluate.require={test_roc_acu:'>=0.8'}", "Did you mean test_roc_auc?"),
        ("evaluate.require={test_rmse:'<3'}", "no metric here"),
        ("evaluate.require={test_roc_auc:'=>0.8'}", "each with >=, <=, > or <"),
        ("evaluate.require={test_roc_auc:'>=nan'}", "each with >=, <=, > or <"),
        ("evaluate.require={test_roc_auc:0.8}", "each with >=, <=, > or <"),
        ("evaluate.require={test_roc_acu:>=0.8}", "Did you mean test_roc_auc?"),  # as the shell leaves it
        ("evaluate.require=test_f1:>0 evaluate.require=cv_f1:>0", "Quote the whole of it"),
        ("evaluate.require={test_f1:'>0'} split.test_size=0", "no test set"),
        ("evaluate.require={cv_f1:'>0'} split.folds=0", "no folds"),
        ("fail_on=[givaway]", "Did you mean giveaway?"),
        ("fail_on=[drifted_column]", "train never finds"),
    ],
)
def test_a_gate_that_cannot_work_is_refused_before_any_run(project, typed, message):
    assert message in project.refuses("train", *typed.split())
    assert not project.runs()


def test_the_gate_changes_neither_the_preset_nor_a_trial():
    gate = ["evaluate.require={cv_f1:'>0.5'}", "fail_on=[no_signal]"]
    assert jobs_of(["data.path=a.csv", *gate]).preset == "tuned"
    jobs = [jobs_of(arguments).listed[0] for arguments in ([], gate)]
    assert len({splits_of([job]).trial_of(job).key for job in jobs}) == 1


@pytest.mark.parametrize(
    "keys", [{}, {"data.target": "weight"}, {"data.target": "age", "data.event": "target", "data.positive": ["yes"]}]
)
def test_any_metric_of_any_task_can_be_required(keys):
    first = train(patients(), QUICK | keys)
    require = {name: ">-1e99" for name in first.metrics if not name.endswith("_folds")}
    Gate(require, ()).check_trial(first.winners[0].lead)
    require = dict.fromkeys(deltasweep.evaluate(first.model, patients(seed=1)).metrics, ">-1e99")
    assert deltasweep.evaluate(first.model, patients(seed=1), settings={"evaluate.require": require}).passed


def test_python_has_the_same_gate(result):
    tested = result.predictions.query("split == 'test'")
    auc = roc_auc_score(tested.label == "yes", tested.probability_yes)
    assert train(patients(), QUICK | {"evaluate.require": {"test_roc_auc": f">={auc - 1e-9}"}}).passed
    with pytest.warns(deltasweep.Notice, match="The gate is not met: test_roc_auc"):
        missed = train(patients(), QUICK | {"evaluate.require": {"test_roc_auc": f">={auc + 1e-9}"}})
    assert not missed.passed and missed.findings[-1].values["score"] == pytest.approx(auc)

    one_class = patients(seed=1).query("target == 'yes'")
    undefined = deltasweep.evaluate(result.model, one_class, settings={"evaluate.require": {"test_roc_auc": ">=0"}})
    assert not undefined.passed and "must be >=0, and is undefined" in undefined.verdict
    assert not deltasweep.evaluate(result.model, patients(), settings={"fail_on": ["some_training_rows"]}).passed

    new = patients(seed=1)
    assert deltasweep.drift(result.model, new, settings={"fail_on": ["drift"]}).passed
    assert not deltasweep.drift(result.model, new.assign(age=new.age + 30), settings={"fail_on": ["drift"]}).passed


@pytest.mark.soak
def test_an_unmet_gate_exits_3_says_why_and_registers_nothing(project, no_report):
    def run(line, code):
        finished = project.finish(*shlex.split(line), "--json")
        assert finished.returncode == code and ("The gate is not met" in finished.stderr) == bool(code), finished.stderr
        return json.loads(finished.stdout)

    patients().to_csv(project.folder / "a.csv", index=False)
    patients(seed=1).to_csv(project.folder / "b.csv", index=False)
    patients(seed=1).eval("age = age + 30").to_csv(project.folder / "c.csv", index=False)
    training = "train data.path=a.csv train.epochs=20 tracking.register=ward@prod"
    missed = run(f"""{training} "evaluate.require={{test_accuracy:'>1',cv_f1:'>0'}}" """, 3)
    score = missed["metrics"]["test_accuracy"]
    assert reasons(missed["findings"]) == [{"metric": "test_accuracy", "comparison": ">1", "score": score}]
    assert not missed["passed"] and "promotion" not in missed
    for unnamed in (["predict", "input=b.csv", "output=said.csv"], ["export", "output=page.html"]):
        refusal = project.refuses(*unnamed)
        assert "did not meet its gate" in refusal
        project.run(*unnamed, refusal.split()[-1])
    swept = run(f"{training} -m train.lr=0.1,0.3 split.test_size=0 fail_on=[no_test_set,giveaway]", 3)
    assert reasons(swept["findings"]) == [{"found": "no_test_set"}]
    assert not project.client.search_registered_models()
    assert "forbidden_finding" in project.runs("sweep")[0].data.tags["findings"]

    assert run(f"""{training} "evaluate.require={{cv_f1:'>0'}}" fail_on=[giveaway]""", 0)["promotion"]["moved"]
    assert int(project.client.get_model_version_by_alias("ward", "prod").version) == 1
    assert run("""evaluate input=b.csv "evaluate.require={test_accuracy:'>0.5'}" """, 0)["passed"]
    assert not run("""evaluate input=b.csv "evaluate.require={test_accuracy:'>1'}" """, 3)["passed"]
    assert [each["passed"] for each in run("drift -m input=c.csv,b.csv fail_on=[drift]", 3)] == [False, True]
