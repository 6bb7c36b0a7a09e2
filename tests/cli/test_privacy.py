"""Marked values are planted in a table, and every byte that the commands write is searched for them."""

import base64
import html
import json
import re
import sqlite3
import unicodedata
from contextlib import closing

import numpy as np
import pandas as pd
import pytest
from random_models import dataset_from, model_of, save
from support import patients

from deltasweep.portable.model import Model

PLANTED = re.compile(r"zq(?:name|mail|ward|site|word|code|clinic|new)|555.?01\d\d\b")  # values that no file may hold
TASKS = {
    "classes": ["data.target=target", "data.drop=[site,days,died]", "split.group=email", "split.folds=2"],
    "number": [
        "data.target=days",
        "data.task=regression",
        "data.drop=[site,target,died]",
        "split.leave_out=clinic",
        "split.test_size=0",
    ],
    "time": [
        "data.target=days",
        "data.event=died",
        "data.drop=[site,target]",
        "split.group=phone",
        "split.folds=2",
        "train.refit=all",
    ],
}


def planted(seed, rows=200):
    random, table = np.random.default_rng(seed), patients(rows, seed)
    people = random.permutation(rows) % 20
    table["days"] = (random.exponential(100, rows) * np.where(table.ward == "north", 3, 1) + 1).round(1)
    table["died"] = (random.random(rows) < 0.7).astype(int)
    table["who"] = [f"Ann Zqname{chr(97 + n)}" for n in people]
    table["email"] = [f"zqmail{n}@example.invalid" for n in people]
    table["phone"] = [f"(202) 555-01{n:02}" for n in people]
    table["clinic"] = random.choice(["upper", "lower", "middle"], rows)
    table["site"] = random.choice(["harbour", "hill"], rows)
    table["code"] = random.choice(["1", "2", "zz", "zy", "zx"], rows)
    table["note"] = [" ".join(random.choice(["calm", "tired", "sore", "well", "pale"], 7)) for _ in people]
    table.loc[:19, "ward"] = [f"Zqward{n // 4}" for n in range(20)]
    table.loc[[0, 4], "ward"] = "ZQWARD0", "Zqward1."
    table.loc[20:39, "site"] = [f"Zqsite{n // 4}" for n in range(20)]
    table.loc[40:43, "note"] += " zqword"
    table.loc[44:45, "code"] = "zqcode7"
    table.loc[46:48, "clinic"] = "Zqclinic"
    table.loc[49, "email"] = table.email[49].upper()
    return table


def readable(path):
    """The file's text as it lies and as each of its wrappings holds it, in lower case."""
    content = path.read_bytes()
    assert not content.startswith((b"PK", b"\x1f\x8b", b"PAR1")), f"{path} is packed, and must be unpacked here"
    layers = [content, content.replace(b"\0", b"")]  # NumPy has four bytes to a letter
    layers += [base64.b64decode(run[: len(run) // 4 * 4]) for run in re.findall(rb"[A-Za-z0-9+/]{40,}", content)]
    if content.startswith(b"SQLite"):
        with closing(sqlite3.connect(path)) as database:
            layers.append("\n".join(database.iterdump()).encode())
    text = unicodedata.normalize("NFKC", html.unescape(b"\n".join(layers).decode(errors="ignore"))).lower()
    return re.sub(r"\[(.)\1\]", r"\1", text)  # ONNX matches each letter in both of its widths


@pytest.mark.soak
@pytest.mark.parametrize("task", TASKS)
def test_no_command_writes_a_person_or_a_rare_value(project, tmp_path, task):
    first, second = tmp_path / "first.csv", tmp_path / "second.csv"
    planted(0).to_csv(first, index=False)
    new = planted(1)
    new.loc[100:, "ward"], new.loc[100:, "note"] = "Zqnew", "zqnew"
    new.to_csv(second, index=False)

    by = "evaluate.by=[ward,who,phone,site]"
    keys = [f"data.path={first}", "data.text=[note]", "train.epochs=5", by, *TASKS[task]]
    said = project.run("train", *keys, "model=neuron", "report.vector=true", "tracking.register=m@prod").stdout
    assert "Zqward" in said  # the user's own screen may quote a cell
    tested = [f"split.test_path={second}", "split.group=none"] if task == "number" else []
    keys = [key for key in keys if not (tested and key.startswith("split."))]
    project.run("train", "-m", *keys, *tested, "data.text=auto", "train.lr=0.1,0.3", "train.bag=true")
    model = "model=models:/m@prod"
    for output in ("page.html", "graph.onnx", "folder"):
        project.run("export", model, f"output={output}")
    project.run("evaluate", model, f"input={second}", by)
    project.finish("drift", model, f"input={second}")
    project.run("compare", "a=models:/m@prod", f"b={project.runs('sweep')[0].info.run_id}", f"input={second}")
    assert project.runs("drift")

    texts = {path: readable(path) for path in project.folder.rglob("*") if path.is_file()}
    assert not {str(path): found[:3] for path, text in texts.items() if (found := PLANTED.findall(text))}
    with_a_common_value = {path.name for path, text in texts.items() if "north" in text}
    assert with_a_common_value >= {"model.json", "page.html", "graph.onnx", "report.html", "subgroups.csv"}
    for path in texts:
        if path.name in ("predictions.csv", "out_of_fold.npy") and path.parent.name != "tables":
            assert path.parent.name == "artifacts" and not (path.parent / "model.json").exists()

    project.run("predict", model, f"input={second}", f"output={tmp_path / 'out.csv'}")
    added = pd.read_csv(tmp_path / "out.csv").drop(columns=list(new))
    assert not PLANTED.search(added.to_csv().lower())


def older_model(folder, table, **keys):
    """As format 3 held it: with every level, and with the rare ones listed in the coding."""
    folder.mkdir()
    path = save(model_of(dataset_from(table, **keys)), folder) / "model.json"
    saved = json.loads(path.read_text()) | {"format_version": 3}
    for column, coding in zip(saved["columns"], saved["encoders"][0], strict=True):
        if "levels" in coding:
            coding["rare"] = sorted(set(column["spellings"]) - set(coding["levels"]))
    path.write_text(json.dumps(saved))
    (folder / "MLmodel").write_text("run_id: 'abc'\n")
    return folder


@pytest.mark.studies
def test_an_older_model_is_exported_without_its_rare_categories(project, tmp_path):
    table = planted(0)[["age", "ward", "target"]]
    old = older_model(tmp_path / "old", table)
    assert PLANTED.search(readable(old / "model.json"))
    for output in ("page.html", "graph.onnx", "folder"):
        project.run("export", f"model={old}", f"output={output}")
    assert not [path for path in project.folder.rglob("*") if path.is_file() and PLANTED.search(readable(path))]
    served = project.pyfunc(str(project.folder / "folder")).predict(table)
    assert served.probability_yes.equals(Model.load(old).predict(table).probability_yes)


@pytest.mark.studies
def test_an_older_model_of_people_is_neither_exported_nor_trained_further(project, tmp_path):
    table = planted(0)[["age", "email", "target"]]
    table.to_csv(tmp_path / "table.csv", index=False)
    old = older_model(tmp_path / "old", table, keep=["email"])
    for output in ("page.html", "folder"):
        assert "names people in 'email'" in project.refuses("export", f"model={old}", f"output={output}")
    assert "data.keep=[email]" in project.refuses("train", f"model.start={old}", f"data.path={tmp_path / 'table.csv'}")
