# @package _global_
# The recipe of tuned, with twice the folds and more than twice the steps.
defaults:
  - tuned
  - _self_

split:
  folds: 10

train:
  epochs: 75
