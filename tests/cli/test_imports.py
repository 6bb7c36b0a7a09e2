import subprocess
import sys

import pytest

pytestmark = pytest.mark.slow


def test_importing_an_estimator_starts_neither_hydra_nor_mlflow():
    code = "import sys; from deltasweep import NetworkClassifier; print({'hydra', 'mlflow'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "set()\n"
