"""What `deltasweep.train` returns."""

import html
from dataclasses import dataclass, field
from pathlib import Path

import pandas as pd

from deltasweep.study import result


@dataclass(frozen=True, repr=False)
class Result(result.Result):
    """A study's result, with its run and its report."""

    run_id: str | None = None  # in MLflow; None with track=False
    index: pd.Index | None = None  # of the user's frame
    report: dict[str, bytes] = field(default_factory=dict)  # made when it is first needed

    @property
    def predictions(self) -> pd.DataFrame:
        """Each input row, on the frame's index, with the winner's out-of-fold or test prediction."""
        table = super().predictions
        return table if self.index is None else table.set_axis(self.index[table["row"] - 1])

    def save_report(self, path: str | Path) -> Path:
        """Write the report as one HTML page."""
        path = Path(path).expanduser()
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(self._page())
        return path

    def _repr_html_(self) -> str:
        return in_a_frame(self._page())

    def _page(self) -> bytes:
        from deltasweep.report.page import make_report

        if not self.report:
            self.report.update(make_report(self))
        return self.report["report.html"]


def in_a_frame(page: bytes) -> str:
    """For a notebook, whose own look the page's styles must not change."""
    size = "width: 100%; height: 720px; border: 0; resize: vertical"
    return f'<iframe title="deltasweep report" sandbox style="{size}" srcdoc="{html.escape(page.decode())}"></iframe>'
