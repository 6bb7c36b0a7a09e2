# @package _global_
# The recipe of tuned, with twice the folds, two networks on each, and nearly twice the steps.
defaults:
  - tuned
  - _self_

split:
  folds: 10

model:
  ensemble: 2

train:
  epochs: 45
