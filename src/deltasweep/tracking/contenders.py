"""The sides of a comparison: from the store, from a folder, or from a study that has just ended."""

import io
from collections.abc import Mapping

import numpy as np
import pandas as pd

from deltasweep.data.writing import to_csv
from deltasweep.errors import redact
from deltasweep.study.contenders import Contender, HeldOut
from deltasweep.study.findings import WinnerFindings
from deltasweep.study.result import row_predictions
from deltasweep.support.wording import hydra_value
from deltasweep.tracking import contents
from deltasweep.tracking.calls import OUT_OF_FOLD, PREDICTIONS, PastRun, RunFacts, value_of

_NOT_COMPARED = ("tracking.", "report.")


def stored_contender(name: str, run: PastRun) -> Contender:
    held_out = None
    if PREDICTIONS in run.files:
        out_of_fold = np.load(io.BytesIO(run.files[OUT_OF_FOLD])) if OUT_OF_FOLD in run.files else None
        table = _as_text(run.files[PREDICTIONS])
        held_out = HeldOut(table[table["cohort"] == run.cohort] if "cohort" in table else table, run.won, out_of_fold)
    model, rows = (run.stored.model, run.stored.training_rows) if run.stored else (None, None)
    return Contender(name, model, rows, redact(run.name), settings_in(run.facts.params), run.facts.tags, held_out)


def held_out_by(findings: WinnerFindings) -> HeldOut:
    outputs = findings.winner.outcome.outputs
    return HeldOut(_as_text(to_csv(row_predictions(findings))), True, outputs.out_of_fold if outputs else None)


def facts_of(findings: WinnerFindings) -> RunFacts:
    """What the winner's run says, or would say if it were tracked."""
    return RunFacts(contents.params_of_candidate(findings.winner), findings.winner.lead.hashes)


def settings_in(params: Mapping[str, str]) -> dict[str, str]:
    return {
        key: hydra_value(value_of(text)) for key, text in sorted(params.items()) if not key.startswith(_NOT_COMPARED)
    }


def _as_text(csv: bytes) -> pd.DataFrame:
    return pd.read_csv(io.BytesIO(csv), dtype=str, keep_default_na=False)
