# @package _global_
# Three hidden layers, stopped at the epoch that the folds choose.
defaults:
  - override /model: deep

train:
  optimizer: momentum
  lr: 0.03
  l2_lambda: 3
  patience: 30
