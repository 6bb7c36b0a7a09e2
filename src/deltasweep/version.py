"""Which code is running."""

import hashlib
import subprocess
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


def git_commit() -> str | None:
    """The commit, when deltasweep runs from its own checkout."""
    checkout = PACKAGE.parents[1]
    if PACKAGE.parent.name != "src" or not (checkout / ".git").exists():
        return None
    try:
        return subprocess.check_output(
            ["git", "rev-parse", "HEAD"], cwd=checkout, text=True, stderr=subprocess.DEVNULL
        ).strip()
    except (OSError, subprocess.CalledProcessError):
        return None
