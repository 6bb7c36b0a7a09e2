"""The state of the git repository around the working folder, under MLflow's standard tags."""

import re
import subprocess
from contextlib import suppress
from pathlib import Path

from deltasweep.data.outputs import is_own

# What our commands and MLflow leave in a working folder.
_FOLDERS = ("outputs", "multirun", "mlruns", "mlartifacts")
_FILES = ("mlflow.db*", ".deltasweep-outputs", "__pycache__")


def git_tags(database: Path | None = None) -> dict[str, str]:
    """Empty without git or a repository. A detached HEAD has no branch, and a new repository no commit."""
    store = [database, database.with_name("artifacts")] if database else []
    ours = [*_FOLDERS, *(str(path.relative_to(Path.cwd())) for path in store if path.is_relative_to(Path.cwd()))]
    paths = ["--", ":/", *(f":(exclude){path}" for path in ours)]
    changed = _git("status", "--porcelain", "--untracked-files=no", *paths)
    if changed is None:
        return {}
    ignored = [f"--exclude={name}" for name in (*_FOLDERS, *_FILES, *([f"{database.name}*"] if database else []))]
    new = _git("ls-files", "-z", "--others", "--exclude-standard", *ignored, *paths) or ""
    remotes = (_git("remote") or "").split()
    url = remotes and _git("config", "--get", f"remote.{'origin' if 'origin' in remotes else remotes[0]}.url")
    found = {
        "commit": _git("rev-parse", "--verify", "HEAD"),
        "branch": _git("symbolic-ref", "--short", "HEAD"),
        "repoURL": without_credentials(url or ""),
        "dirty": str(bool(changed) or not _are_outputs(new.split("\0")[:-1])).lower(),
    }
    return {f"mlflow.source.git.{name}": value for name, value in found.items() if value}


def without_credentials(url: str) -> str:
    """A token may stand in place of the user, or in the query. `git@host:path` holds no secret."""
    if "://" in url:
        return re.sub(r"(?<=://).*@", "", url, count=1).partition("?")[0]
    return re.sub(r"^[^@]*:.*@", "", url)


def _are_outputs(names: list[str]) -> bool:
    """Whether each is a file that a command wrote, such as predictions, or is in an exported folder."""
    own: set[Path] = set()
    for file in map(Path, names):
        if own.isdisjoint(file.parents):
            found = next(filter(is_own, [file, *file.parents[:-1]]), None)
            if not found:
                return False
            own.add(found)
    return True


def _git(*arguments: str) -> str | None:
    command = ["git", "--no-optional-locks", *arguments]  # so that it stands in the way of no other git command
    with suppress(OSError, subprocess.SubprocessError):
        answer = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, timeout=10, check=True)
        return answer.stdout.decode(errors="surrogateescape").strip("\n")
    return None
