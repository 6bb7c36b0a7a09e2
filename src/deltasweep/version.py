"""Which code is running."""

import hashlib
from functools import cache
from importlib.metadata import version
from pathlib import Path

PACKAGE = Path(__file__).parent


@cache
def source_digest(folder: Path = PACKAGE) -> str:
    """A hash of the source, which also tells uncommitted edits apart."""
    return hashlib.sha256(b"".join(path.read_bytes() for path in sorted(folder.rglob("*.py")))).hexdigest()[:12]


@cache
def code_version() -> str:
    return f"{version('deltasweep')}+{source_digest()}"
