defaults:
  - table
  - _self_
  - store

data:
  target: null  # null is the column that the model was trained on
  event: null  # for a model of the time to an event; null is the column that it was trained on
  positive: null  # the positive labels, where this file's differ from the model's
  weight: null  # a column that weighs the rows in the scores

split:
  group: null  # a column whose rows count as one case in the intervals

evaluate:
  by: []  # columns, such as [sex,hospital], for each of whose levels the scores are given too

report:
  vector: false  # also store every figure as SVG
