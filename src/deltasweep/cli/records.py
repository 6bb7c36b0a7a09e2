"""A table as --json gives it."""

import json
from typing import Any

import pandas as pd


def as_records(table: pd.DataFrame) -> Any:
    """An object for each row, with null for a number that is missing or infinite."""
    return json.loads(table.to_json(orient="records", double_precision=15))
