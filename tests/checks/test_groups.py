"""`split.group=auto`, and test rows that no recipe moves."""

import json

import numpy as np
import pandas as pd
import pytest
from simulations.leaks import LEAKY, SOUND, coded, share_guarded, shops, visits
from support import reviews, train

import deltasweep

pytestmark = pytest.mark.filterwarnings("ignore::deltasweep.Notice")
VISITS, PERSON = visits(np.random.default_rng(5))
CHANGING = VISITS.assign(target=VISITS.x0 + VISITS.x1 > 0)
COPIES, COPIED = visits(np.random.default_rng(6), 12, 0.1)


def looked_at(table, **settings):
    found = deltasweep.inspect(table, settings={key.replace("__", "."): value for key, value in settings.items()})
    return found, found.dataset.split(found.settings.split, 0)


@pytest.mark.parametrize("name", [name for name in LEAKY if "days" not in name])
def test_leaks_are_found(name):
    assert share_guarded(LEAKY[name], 2) == 1


@pytest.mark.parametrize("name", SOUND)
def test_sound_tables_are_left_alone(name):
    assert share_guarded(SOUND[name], 2) == 0


@pytest.mark.parametrize(
    ("table", "settings", "group"),
    [
        (CHANGING.assign(SubjectNo=PERSON, stay_id=2 * PERSON + VISITS.index % 2), {}, "SubjectNo"),
        (CHANGING.assign(mail=[f"p{number}@example.org" for number in PERSON]), {}, "mail"),
        (VISITS.assign(k=PERSON), {"data__drop": ["k"]}, "k"),
        (VISITS.assign(k=PERSON, target=np.sin(PERSON**2) + 2, over=PERSON % 3 > 0), {"data__event": "over"}, "k"),
    ],
)
def test_no_person_is_on_both_sides(table, settings, group):
    found, split = looked_at(table, **settings)
    assert found.settings.split.group == group and group not in found.dataset.features
    assert not set(PERSON[split.train]) & set(PERSON[split.test])
    _, split = looked_at(table, split__group="none", **settings)
    assert set(PERSON[split.train]) & set(PERSON[split.test])


def test_near_copies_stay_together_also_across_two_files(tmp_path):
    found, split = looked_at(COPIES)
    assert found.dataset.groups.tolist() == pd.factorize(COPIED)[0].tolist()
    assert not set(COPIED[split.train]) & set(COPIED[split.test])
    is_tested = (COPIED < 10) | (COPIES.index % 9 == 0)
    COPIES[is_tested].to_csv(tmp_path / "test.csv", index=False)
    _, split = looked_at(COPIES[~is_tested], split__test_path=str(tmp_path / "test.csv"))
    assert len(split.test) == np.isin(COPIED[is_tested], COPIED[~is_tested], invert=True).sum()


def test_a_test_file_need_not_have_the_group(tmp_path):
    visits(np.random.default_rng(7))[0][:40].to_csv(tmp_path / "test.csv", index=False)
    found, split = looked_at(VISITS.assign(patient_id=PERSON), split__test_path=str(tmp_path / "test.csv"))
    assert len(split.test) == 40 and "rows_without_a_group" in [finding.code for finding in found.findings]


def test_a_measurement_that_marks_the_person_stays_a_feature():
    found, _ = looked_at(VISITS.assign(height=np.random.default_rng(0).normal(170, 9, 60)[PERSON]))
    assert found.settings.split.group == "height" and "height" in found.dataset.features


def test_shops_and_the_later_rows_of_known_customers_are_not_grouped():
    by_shop, _ = looked_at(shops(np.random.default_rng(0)).rename(columns={"shop": "shop_id"}))
    by_day, _ = looked_at(CHANGING.assign(customer=PERSON, day=VISITS.index), split__time="day")
    assert by_shop.settings.split.group is None and by_day.settings.split.group is None


def test_identifiers_are_not_stored_and_the_reports_command_keeps_the_grouping_off():
    table = coded(np.random.default_rng(1)).rename(columns={"ref": "participant"})
    grouped, plain = (train(table, train__epochs=1, split__group=group) for group in ("auto", "none"))
    stored = grouped.predictions.to_csv()
    assert "(person 1)" in stored and "K0" not in stored
    assert plain.winners[0].candidate.lead.changed()["split.group"] is None


@pytest.mark.slow
@pytest.mark.usefixtures("no_report")
def test_a_rerun_keeps_the_grouping_off(project):
    VISITS.assign(patient_id=PERSON).to_csv(project.folder / "t.csv", index=False)
    project.run("train", "data.path=t.csv", "train.epochs=1", "split.group=none")
    again = json.loads(project.run("rerun", f"run={project.runs()[0].info.run_id}", "--json").stdout)
    assert "target_fixed_in_groups" not in [finding["code"] for finding in again["findings"]]


@pytest.mark.parametrize("others", [["price"], ["is_dear"]])
def test_dates_and_text_move_no_test_row(others):
    table = reviews(150).assign(is_dear=lambda rows: rows.price > 20)[["review", *others, "target"]]
    table["day"] = pd.Timestamp("2024-01-01") + pd.to_timedelta(table.index * 37 % 150, "D")
    table = pd.concat([table, table[:20], table[20:40].assign(review="Fine.")], ignore_index=True)
    recipes = [{}, {"data__text": [], "data__dates": []}, {"data__text": ["review"], "data__dates": []}]
    first, *rest = (looked_at(table, **recipe)[1].test.tolist() for recipe in recipes)
    assert rest == [first, first]
    assert all((row in first) == (row + 150 in first) for row in range(20))
