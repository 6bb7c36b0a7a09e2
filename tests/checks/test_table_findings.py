import ast
import json
from pathlib import Path
from string import Formatter

import numpy as np
from random_models import dataset_from
from support import patients

import deltasweep
from deltasweep.checks import SENTENCES, as_json, table_summary

MAKERS = ("note", "acted", "warning")


def findings_made_in_data():
    for path in (Path(deltasweep.__file__).parent / "data").rglob("*.py"):
        for node in ast.walk(ast.parse(path.read_text("utf-8"))):
            if isinstance(node, ast.Call) and getattr(node.func, "id", None) in MAKERS:
                codes = [each.value for each in ast.walk(node.args[0]) if isinstance(each, ast.Constant)]
                yield from ((code, {keyword.arg for keyword in node.keywords}) for code in codes)


def test_each_finding_has_a_sentence_and_the_values_that_it_names():
    made = list(findings_made_in_data())
    assert len(made) > 40
    for code, given in made:
        if isinstance(words := SENTENCES[code], str):
            named = {field for _, field, _, _ in Formatter().parse(words) if field}
            assert named - {"column", "columns"} <= given, code


def test_a_script_gets_codes_columns_and_settings_but_no_cells():
    table = patients(120)
    table = table.assign(copy=table.target, site=np.resize(["Secret", "secret", "other"], 120), row_id=range(120))
    dataset = dataset_from(table, keep=["copy"])
    found = {finding["code"]: finding for finding in json.loads(json.dumps(as_json(dataset.findings)))}
    assert found["giveaway"]["fix"] == {"data.drop": ["copy"]}
    assert found["merged_spellings"]["undo"] == {"data.categorical": ["site"]}
    assert (found["column_left_out"]["columns"], found["column_left_out"]["severity"]) == (["row_id"], "acted")
    assert "secret" in str(dataset.findings) and "secret" not in json.dumps(table_summary(dataset)).lower()


def test_inspect_has_the_findings_of_the_table_and_of_the_split():
    table = patients(120).assign(day=range(120), same=1)
    found = deltasweep.inspect(table, target="target", settings={"split.time": "day"})
    assert [finding.code for finding in found.findings] == ["column_left_out", "test_period"]
    assert found.notices[1] == "The test set is the latest 24 rows, from 96 to 119."
    assert found.left_out["same"] == "it is constant. Keep it with 'data.keep=[same]'."
