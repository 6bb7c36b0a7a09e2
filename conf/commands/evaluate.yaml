defaults:
  - table
  - _self_
  - store

data:
  target: null  # null is the column that the model was trained on
  event: null  # for a model of the time to an event; null is the column that it was trained on
  censored: null  # in place of event, for a column that is 1 where follow-up ended without the event
  since: null  # the start date, for a target that is an end date; null is the model's
  entry: null  # the time at which a row enters; null is the model's column, and none is time 0
  positive: null  # the positive labels, where this file's differ from the model's
  weight: null  # a column that weighs the rows in the scores

split:
  group: null  # a column whose rows count as one case in the intervals

evaluate:
  by: []  # columns, such as [sex,hospital], for each of whose levels the scores are given too
  require: null  # scores to reach, such as {test_roc_auc:'>=0.8'}; otherwise the exit code is 3

report:
  vector: false  # also store every figure as SVG

tracking:
  run_name: null  # null names the run after its table
  tags: null  # your own, such as {team:risk}

fail_on: []  # codes of findings, such as [low_recall], that make the exit code 3
