"""The module that has each task's figures and captions.

Each has `FIGURES`, `about_scores` and `about_costs`, which say how to read the scores and the cost curves, and
`prediction_in_words`: what the reasons explain, for an axis and for a sentence.
"""

from deltasweep.report import classification, regression, survival

TASKS = {"classification": classification, "regression": regression, "survival": survival}
