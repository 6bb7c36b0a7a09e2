"""A test that started a program by itself would fail, and not skip, on a machine without that program."""

import re

from support import ROOT


def test_only_the_fixtures_look_for_chromium_and_postgresql():
    starts_one = re.compile(r"a?sync_playwrigh[t]|which\(.(chromium|initdb)|/usr/lib/postgresq[l]")
    found = [path.name for path in (ROOT / "tests").rglob("*.py") if starts_one.search(path.read_text())]
    assert found == ["conftest.py"]
