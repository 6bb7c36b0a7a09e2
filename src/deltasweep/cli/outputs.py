"""The folder in which a command leaves its report."""

from datetime import datetime
from pathlib import Path

from deltasweep.cli.terminal import Terminal
from deltasweep.errors import cause_of


def new_output_folder() -> Path:
    """Named as Hydra names that of a run."""
    return Path("outputs", datetime.now().strftime("%Y-%m-%d/%H-%M-%S.%f")).absolute()


def saved_report(report: dict[str, bytes], folder: Path, terminal: Terminal) -> dict[str, str]:
    """Returns the link to show."""
    if not report:
        return {}
    try:
        folder.mkdir(parents=True, exist_ok=True)
        (folder / "report.html").write_bytes(report["report.html"])
    except OSError as error:
        terminal.warn(f"The report is only among the run's artifacts ({cause_of(error)}).")
        return {}
    return {"Report": str(folder / "report.html")}
