"""The order of a target's classes: the one that the input gives, or that of a usual scale of words."""

import re
from collections.abc import Sequence

from deltasweep.portable.cells import Notation, key_of, plain_text

# Words that a / joins have one place, so a target with two of them is not on that scale.
_SCALES = [
    "very poor/very bad, poor/bad, fair/average/neutral/ok/okay, good, very good, excellent",
    "none, very low, low, medium/moderate/middle/mid/normal/average, high, very high, critical",
    "none/absent/normal, minimal, mild, moderate, moderately severe, severe, very severe/critical",
    "very small, small, medium, large/big, very large/extra large",
    "never, rarely/seldom, sometimes/occasionally, often/frequently, very often/usually, always",
    "strongly disagree, disagree, somewhat disagree/slightly disagree, neutral/neither agree nor disagree/undecided, "
    "somewhat agree/slightly agree, agree, strongly agree",
    "very dissatisfied/very unsatisfied, dissatisfied/unsatisfied, somewhat dissatisfied, "
    "neutral/neither satisfied nor dissatisfied, somewhat satisfied, satisfied, very satisfied",
    "very unlikely, unlikely, somewhat unlikely, neutral, somewhat likely, likely, very likely",
    "very negative, negative, neutral, positive, very positive",
    "much worse, worse, same/about the same/unchanged, better, much better",
    "underweight, normal/normal weight, overweight, obese",
]
_PLACES = [{word: n for n, step in enumerate(scale.split(", ")) for word in step.split("/")} for scale in _SCALES]


def ranked(labels: dict[str, str], given: Sequence[object], notation: Notation) -> list[str] | None:
    """The levels of these labels from the lowest to the highest, or None if their order is not sure.

    `given` are the column's categories, if the input has them in order. A label that they lack comes last.
    """
    order = [key_of(category, notation) for category in given]
    keys = {level: key_of(label, notation) for level, label in labels.items()}
    if set(order).intersection(keys.values()):
        return sorted(labels, key=lambda level: [*order, keys[level]].index(keys[level]))
    words = {level: re.sub(r"[_-]", " ", plain_text(label)) for level, label in labels.items()}
    for places in _PLACES:
        found = {places[word]: level for level, word in words.items() if word in places}
        if len(found) == len(labels) > 2:  # of two, the order would choose the positive class
            return [found[place] for place in sorted(found)]
    return None
