"""`auto_size=true`: the rules by which one recipe serves 150 rows or 70,000, and 4 columns or 400."""

from dataclasses import replace

from deltasweep.settings import Settings

_STEPS_AT_1000_ROWS = 16  # in an epoch
_ALL_BINS = 1000  # over all the columns
_FEWEST_BINS = 4


def sized(settings: Settings, rows: int, columns: int) -> Settings:
    """`rows` are those that one fold trains on. A batch size or a number of steps that is given stays."""
    if not settings.auto_size:
        return settings
    train = replace(
        settings.train,
        batch_size=settings.train.batch_size or min(max(rows // 64, 128), 512),
        steps_per_epoch=settings.train.steps_per_epoch or round(_STEPS_AT_1000_ROWS * (rows / 1000) ** (1 / 3)),
    )
    most_bins = max(_FEWEST_BINS, _ALL_BINS // columns)
    return replace(settings, train=train, encode=replace(settings.encode, bins=min(settings.encode.bins, most_bins)))
