"""What `data.missing`, `data.not_missing` and `data.categorical` say about one column."""

from deltasweep.data.reading.table import Table
from deltasweep.portable.cells import plain_text
from deltasweep.portable.schema import Column
from deltasweep.settings import DataSettings


def markers_for(name: str, table: Table, settings: DataSettings) -> tuple[str, ...]:
    """The markers of `data.missing` that apply to this column."""
    return _for_column(name, table, settings.missing, "data.missing")


def as_numbers(name: str, table: Table, settings: DataSettings) -> Column:
    return Column(name, "number", markers_for(name, table, settings))


def as_categories(name: str, table: Table, settings: DataSettings) -> Column:
    return Column(
        name,
        "category",
        markers_for(name, table, settings),
        not_missing=_for_column(name, table, settings.not_missing, "data.not_missing"),
        as_written=is_among(name, settings.categorical),
    )


def is_among(name: str, names: tuple[str, ...]) -> bool:
    return plain_text(name) in map(plain_text, names)


def _for_column(name: str, table: Table, entries: tuple[str, ...], key: str) -> tuple[str, ...]:
    """An entry is a word for all columns, or `column=word` for one."""
    found = []
    for entry in entries:
        column, equals, word = entry.partition("=")
        names_a_column = equals and column.strip("<>! ")  # unlike a marker such as <=5
        if not names_a_column:
            found.append(entry)
        elif table.find(column, key) == name:
            found.append(word)
    return tuple(found)
