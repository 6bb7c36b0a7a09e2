"""Small pieces of the sentences that a model writes by itself."""

from collections.abc import Iterable


def listing(items: Iterable[object], most: int = 12) -> str:
    names = [str(item) for item in items]
    return ", ".join(names[:most]) + (f" and {len(names) - most} more" if len(names) > most else "")


def such_as(quoted_cells: Iterable[str], most: int = 3) -> str:
    """The only way in which a notice quotes words of the table, so that `without_cells` finds them."""
    return f" (such as {listing(quoted_cells, most)})"


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"
