"""From Hydra's grammar and the YAML files to jobs. Most uses of Hydra's internals are here."""

from pathlib import Path

# A wheel carries conf/ inside the package; a checkout has it at the top.
_PACKAGE = Path(__file__).parents[1]
CONF = _PACKAGE / "conf" if (_PACKAGE / "conf").is_dir() else _PACKAGE.parents[1] / "conf"
