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
  event: null  # for models of the time to an event; null is the column that each was trained on
  censored: null  # in place of event, for a column that is 1 where follow-up ended without the event
  since: null  # the start date, for a target that is an end date; null is the model's
  entry: null  # the time at which a row enters; null is the model's column, and none is time 0
  positive: null  # the positive labels, where this file's differ from the models'
  weight: null  # a column that weighs the rows in the scores

split:
  group: null  # a column whose rows count as one case in the intervals
