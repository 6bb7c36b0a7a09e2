defaults:
  - table
  - _self_
  - store

a: null  # a run's or a sweep's id, runs:/ID/model, models:/NAME@alias or a folder
b: null  # the same; each difference is b's score less a's
input: null  # labelled rows to score both on; null pairs the held-out predictions that their runs stored
model: null  # does not apply here

data:
  target: null  # null is the column that each model was trained on
  positive: null  # the positive labels, where this file's differ from the models'
  weight: null  # a column that weighs the rows in the scores

split:
  group: null  # a column whose rows count as one case in the intervals
