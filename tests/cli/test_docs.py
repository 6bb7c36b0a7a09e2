"""The README's examples, from a built wheel in an empty folder, and the docs' links."""

import re
import shlex
import subprocess
import sys
from importlib import import_module

import numpy as np
import pandas as pd
import pytest
import requests
from support import ROOT, Project, background, environment, free_port, listening, patients, wait_until

import deltasweep
from deltasweep.checks import SENTENCES

pytestmark = pytest.mark.slow

README = (ROOT / "README.md").read_text()


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    """Where the wheel is installed."""
    folder = tmp_path_factory.mktemp("wheel")
    subprocess.run([sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", folder], cwd=ROOT, check=True)
    install = [sys.executable, "-m", "pip", "install", "--quiet", "--no-deps", "--no-index", "--target"]
    subprocess.run([*install, folder / "site", *folder.glob("*.whl")], check=True)
    return folder / "site"


def customers(rows, seed):
    """They leave if they spend little in a month."""
    random = np.random.default_rng(seed)
    months, monthly = random.integers(1, 60, rows), random.uniform(10, 90, rows)
    table = pd.DataFrame({"customer_id": 1000 * seed + np.arange(rows), "months": months})
    table = table.assign(spend=(months * monthly).round(2), plan=random.choice(["basic", "plus"], rows))
    return table.assign(churned=np.where(monthly + 6 * random.logistic(size=rows) < 40, "yes", "no"))


@pytest.mark.soak
def test_the_whole_recipe_runs_from_a_wheel_in_a_new_repository(site, tmp_path):
    recipe = (ROOT / "docs/recipes.md").read_text().split("\n## ")[1]
    script = "".join(re.findall(r"(?s)```sh\n(.*?)```", recipe))
    first, new, port = customers(200, 1), customers(150, 3).drop(columns="churned"), free_port()
    for name, table in {"customers": first, "latest": pd.concat([first, customers(200, 2)]), "this_month": new}.items():
        table.to_csv(tmp_path / f"{name}.csv", index=False)
    for command in ("init -q", "config user.name test", "config user.email test@example.org"):
        subprocess.run(["git", *command.split()], cwd=tmp_path, check=True)

    env = {"PYTHONPATH": str(site), "PATH": f"{site / 'bin'}:{environment()['PATH']}", "PORT": str(port)}
    rows = new.head(20).astype({"spend": object})
    rows.loc[0, "months"], rows.loc[1, "spend"] = 0, None
    with background(["bash", "-ec", f"{script}touch done; wait"], env=env, cwd=tmp_path) as shell:
        wait_until(lambda: shell.poll() is not None or ((tmp_path / "done").exists() and listening(port)), 900)
        assert shell.poll() is None
        body = {"dataframe_records": rows.to_dict("records")}
        served = requests.post(f"http://127.0.0.1:{port}/invocations", json=body, timeout=120).json()["predictions"]

    project = Project(tmp_path)
    version = project.client.get_model_version_by_alias("churn", "prod")
    run = project.client.get_run(version.run_id).data
    assert (int(version.version), run.params["data.path"], run.params["experiment"]) == (2, "latest.csv", "tuned")
    commit = subprocess.check_output(["git", "rev-parse", "HEAD"], cwd=tmp_path, text=True).strip()
    assert run.tags["mlflow.source.git.commit"] == commit
    assert project.runs("drift")[0].data.metrics["drift_columns"] == 0
    assert all(str(site / "deltasweep/conf") in file.read_text() for file in tmp_path.rglob(".hydra/hydra.yaml"))
    with project.entered():
        model = deltasweep.load("models:/churn@prod")
    assert "monthly_spend" in [column.name for column in model.schema.columns]
    with pytest.warns(deltasweep.Notice):
        assert [row["probability_yes"] for row in served] == pytest.approx(model.predict(rows).probability_yes.tolist())


@pytest.mark.soak
def test_the_readmes_commands_run_from_a_wheel(site, tmp_path):
    folder = tmp_path
    patients().rename(columns={"target": "outcome"}).to_csv(folder / "patients.csv", index=False)
    new = patients(seed=1)
    new.drop(columns="target").to_csv(folder / "new_patients.csv", index=False)

    commands = re.findall(r"(?m)^deltasweep (.*)$", README)
    assert len(commands) == 3
    for command in commands:
        arguments = [site / "bin/deltasweep", *shlex.split(command)]
        subprocess.run(arguments, cwd=folder, env=environment(PYTHONPATH=str(site)), check=True)
    assert (pd.read_csv(folder / "predictions.csv").prediction == new.target).mean() > 0.7
    assert b"<script" in (folder / "calculator.html").read_bytes()
    (composed,) = folder.glob("outputs/*/*/.hydra/hydra.yaml")
    assert str(site / "deltasweep/conf") in composed.read_text() and (site / "deltasweep/data/heart.csv").exists()


@pytest.mark.filterwarnings("ignore::deltasweep.Notice")
@pytest.mark.soak
def test_the_python_examples_run(project):
    patients().rename(columns={"target": "outcome"}).to_csv(project.folder / "patients.csv", index=False)
    patients(seed=1).to_csv(project.folder / "new_patients.csv", index=False)
    names = {}
    with project.entered():
        for text in (README, (ROOT / "docs/python.md").read_text()):
            for code in re.findall(r"(?s)```python\n(.*?)```", text):
                exec(code, names)
    assert (names["predictions"].prediction == patients(seed=1).target).mean() > 0.7
    assert names["scores"]["overlap_rows"] == 90 and (project.folder / "report.html").exists()
    assert all(parameter.grad.any() for parameter in names["network"].parameters())
    assert names["mine"].run_id and names["mine"].metrics["test_roc_auc"] > 0.7


@pytest.mark.soak
def test_the_first_page_leads_from_a_file_to_a_model(project):
    patients().rename(columns={"target": "outcome"}).to_csv(project.folder / "patients.csv", index=False)
    new = patients(seed=1)
    new.drop(columns="target").to_csv(project.folder / "new_patients.csv", index=False)
    for command in re.findall(r"(?m)^deltasweep (.*)$", (ROOT / "docs/start.md").read_text()):
        project.run(*shlex.split(command))
    assert (pd.read_csv(project.folder / "predictions.csv").prediction == new.target).mean() > 0.7
    assert b"<script" in (project.folder / "calculator.html").read_bytes()


def test_the_readmes_make_targets_exist():
    for target in re.findall(r"(?m)^make (\w+)", README):
        assert ".venv/bin/" in subprocess.check_output(["make", "--dry-run", target], cwd=ROOT, text=True)


def anchors_of(page):
    """As GitHub makes them from the headings."""
    headings = re.findall(r"(?m)^#+ (.*)$", page.read_text().lower())
    return [re.sub(r"[^\w -]", "", heading).replace(" ", "-") for heading in headings]


def test_links_lead_somewhere():
    for page in [ROOT / "README.md", *ROOT.glob("docs/*.md")]:
        for path, anchor in re.findall(r"\]\(([^)#]*)#?([^)]*)\)", page.read_text()):
            target = page.parent / path if path else page
            assert target.exists(), (page, path)
            assert not anchor or anchor in anchors_of(target), (page, anchor)


def test_every_page_is_in_the_readme_and_every_page_that_the_code_names_exists():
    pages = {f"docs/{page.name}" for page in ROOT.glob("docs/*.md")}
    assert set(re.findall(r"docs/\w+\.md", README)) == pages
    for file in [ROOT / "Makefile", *ROOT.glob("src/**/*.py"), *ROOT.glob("conf/**/*.yaml")]:
        assert set(re.findall(r"docs/\w+\.md", file.read_text())) <= pages, file


def test_the_derivation_points_to_real_functions():
    named = re.findall(
        r"\b(deltas|deep|periodic|costs|activations|optimizers)\.(?!py)(\w+)", (ROOT / "docs/derivation.md").read_text()
    )
    assert len(named) > 15
    for module, function in named:
        package = "training" if module == "optimizers" else "network"
        assert callable(getattr(import_module(f"deltasweep.{package}.{module}"), function))


def test_the_table_of_findings_has_every_code_once_with_its_severity():
    rows = re.findall(r"(?m)^\| `(\w+)` \| ([a-z, ]+) \|", (ROOT / "docs/findings.md").read_text())
    assert sorted(code for code, _ in rows) == sorted(SENTENCES)
    source = "".join(file.read_text() for file in ROOT.glob("src/**/*.py"))
    made = re.findall(r'(?<![.\w])(note|acted|warning)\(\s*"(\w+)"', source)
    assert len(made) > len(rows) / 2
    assert [(code, severity) for severity, code in made if severity not in dict(rows)[code]] == []


def test_the_source_files_that_the_docs_name_exist():
    text = "".join(page.read_text() for page in ROOT.glob("docs/*.md"))
    named = re.findall(r"`(\w+/[\w/]+\.py)`", text)
    assert len(named) > 10
    for path in named:
        assert (ROOT / "src/deltasweep" / path.replace("KIND", "date").replace("TASK", "survival")).exists(), path
