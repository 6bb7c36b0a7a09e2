"""How time is cut: the periods of one fold's network, and the horizons and spans that all configurations share."""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from deltasweep.errors import UserError
from deltasweep.portable.survival import Periods, TimeTarget, time_text

_FEWEST_FOLLOWED = 5  # training rows, at the longest horizon
_EVENTS_IN_A_PERIOD = 5  # at least
_EVENTS_IN_A_SPAN = 10
_MOST_SPANS = 10
_CURVE_STEPS = 12  # up to the last horizon
_ROUND = (1, 1.5, 2, 2.5, 3, 4, 5, 6, 8)


def fit_periods(labels: NDArray[Any], weights: NDArray[Any], count: int, times: Sequence[float]) -> Periods:
    """Cut at quantiles of the event times. Few events or many ties make fewer periods, and the rest stay empty."""
    resolution = float(min(np.diff(np.union1d(0, labels[:, 0])), default=1))
    event_times = np.maximum(labels[labels[:, 1] == 1, 0], resolution / 2)
    ends = _quantiles(event_times, min(count, len(event_times) // _EVENTS_IN_A_PERIOD))
    in_plain_time = Periods([0.0] * (1 + count - len(ends)) + ends, [1.0] * count, list(times), resolution)
    exposure, events = np.split(weights @ in_plain_time.encode(labels), 2)
    return replace(in_plain_time, rates=np.divide(events, exposure, np.zeros(count), where=events > 0).tolist())


def with_times(target: TimeTarget, labels: NDArray[Any], asked: Sequence[float]) -> TimeTarget:
    """`labels` are those of the training rows."""
    time, event = labels.T
    longest = float(np.sort(time)[-min(_FEWEST_FOLLOWED, len(time))])
    event_times = time[(event == 1) & (time <= longest)]
    if not longest or not len(event_times):
        raise UserError(
            f"Fewer than {_FEWEST_FOLLOWED} training rows are followed beyond the first event, so no risk can be "
            f"estimated. Check that {target.column!r} is the length of follow-up."
        )
    horizons = sorted(set(map(float, asked))) or _round_horizons(time, event_times, longest)
    if horizons[-1] > longest:
        raise UserError(
            f"evaluate.horizons has {time_text(horizons[-1])}, but fewer than {_FEWEST_FOLLOWED} training rows are "
            f"followed that long. The longest horizon that {target.column!r} supports is {time_text(longest)}."
        )
    spans = min(_MOST_SPANS, len(event_times) // _EVENTS_IN_A_SPAN)
    edges = [edge for edge in _quantiles(event_times, spans) if edge > 0] or [longest]
    curve = np.linspace(0, horizons[-1], _CURVE_STEPS + 1)[1:-1].tolist()
    times = sorted({*horizons, *edges, *curve})
    return replace(target, horizons=tuple(horizons), edges=tuple(edges), times=tuple(times))


def _quantiles(times: NDArray[np.float64], parts: int) -> list[float]:
    """The last time of each of these equal parts, each once."""
    ends: list[float] = np.unique(np.quantile(times, np.linspace(1, 0, max(parts, 1), False), method="lower")).tolist()
    return ends


def _round_horizons(times: NDArray[np.float64], event_times: NDArray[np.float64], longest: float) -> list[float]:
    """Up to three, evenly spaced, as far as a fifth of the rows are followed and events still occur."""
    well_followed = min(np.quantile(times, 0.8), event_times.max())
    end = float(max(well_followed, np.median(event_times))) or longest
    unit = 10.0 ** math.floor(math.log10(end / 3))
    step = max(unit * size for size in _ROUND if unit * size <= end / 3 * (1 + 1e-9))
    if not (times % 1).any():
        step = max(math.floor(step), 1)
    horizons = [horizon for n in (1, 2, 3) if (horizon := float(f"{n * step:.3g}")) <= longest]
    return [horizon for horizon in horizons if horizon >= np.quantile(event_times, 0.05)] or horizons[-1:]
