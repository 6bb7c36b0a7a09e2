"""The sides of a comparison: from the store, from a folder, or from a study that has just ended."""

import io

import numpy as np
import pandas as pd

from deltasweep.compare.models import ComparedModel, HeldOut
from deltasweep.data.writing import to_csv
from deltasweep.errors import redact
from deltasweep.settings.jobs import PLAIN
from deltasweep.study.result import row_predictions
from deltasweep.study.winner import Winner
from deltasweep.support.wording import hydra_value
from deltasweep.tracking import contents, naming
from deltasweep.tracking.calls import CHANGED, OUT_OF_FOLD, PREDICTIONS, PRESET, PastRun, RunFacts, value_of

_NOT_COMPARED = ("experiment", "tracking.", "report.")


def stored_for_comparison(name: str, run: PastRun) -> ComparedModel:
    held_out = None
    if PREDICTIONS in run.files:
        out_of_fold = np.load(io.BytesIO(run.files[OUT_OF_FOLD])) if OUT_OF_FOLD in run.files else None
        table = _as_text(run.files[PREDICTIONS])
        held_out = HeldOut(table[table["cohort"] == run.cohort] if "cohort" in table else table, run.won, out_of_fold)
    model, rows = (run.stored.model, run.stored.training_rows) if run.stored else (None, None)
    uri = redact(run.stored.uri) if run.stored else ""
    return ComparedModel(name, model, rows, redact(run.name), settings_in(run.facts), run.facts.tags, held_out, uri)


def held_out_by(winner: Winner) -> HeldOut:
    outputs = winner.candidate.outcome.outputs
    return HeldOut(_as_text(to_csv(row_predictions(winner))), True, outputs.out_of_fold if outputs else None)


def facts_of(winner: Winner) -> RunFacts:
    """What the winner's run says, or would say if it were tracked."""
    lead = winner.candidate.lead
    return RunFacts(contents.params_of_candidate(winner.candidate), lead.hashes | naming.tags([lead]))


def settings_in(facts: RunFacts) -> dict[str, str]:
    """As they would be typed, the preset first."""
    params = {key: text for key, text in sorted(facts.params.items()) if not key.startswith(_NOT_COMPARED)}
    preset = {"experiment": facts.tags.get(PRESET, PLAIN)} if CHANGED in facts.tags else {}
    return preset | {key: hydra_value(value_of(text)) for key, text in params.items()}


def _as_text(csv: bytes) -> pd.DataFrame:
    return pd.read_csv(io.BytesIO(csv), dtype=str, keep_default_na=False)
