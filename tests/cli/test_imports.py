import re
import subprocess
import sys
from collections import Counter

import pytest
from support import ROOT

pytestmark = pytest.mark.slow


def test_importing_an_estimator_starts_neither_hydra_nor_mlflow():
    code = "import sys; from deltasweep import NetworkClassifier; print({'hydra', 'mlflow'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "set()\n"


def test_the_packages_compare_and_drift_do_not_hide_the_functions_of_those_names():
    import deltasweep.compare.comparison
    import deltasweep.drift.summary

    assert callable(deltasweep.compare) and callable(deltasweep.drift)


@pytest.mark.soak
def test_predicting_waits_for_no_library_of_training():
    modules = "checks", "data.new_rows", "data.writing", "drift.measuring", "explain.contributions", "tracking.choosing"
    imports = ", ".join(f"deltasweep.{name}" for name in modules)
    code = f"import sys, {imports}; print({{'sklearn', 'scipy.stats', 'torch'}} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "set()\n"


def test_a_public_name_finds_one_class():
    sources = (ROOT / "src").rglob("*.py")
    names = Counter(name for file in sources for name in re.findall(r"(?m)^class ([A-Z]\w*)", file.read_text("utf-8")))
    assert len(names) > 100 and [name for name, classes in names.items() if classes > 1] == []
