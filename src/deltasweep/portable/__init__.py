"""Everything that turns raw rows into predictions, on NumPy and pandas alone.

A copy of this package is stored inside every model, under another name. So it imports its own modules
relatively, and nothing else from deltasweep.
"""


class UserError(ValueError):
    """A fault that the user can mend. Its message says what to change, which may come apart from the cause."""

    def __str__(self) -> str:
        return " ".join(map(str, self.args))
