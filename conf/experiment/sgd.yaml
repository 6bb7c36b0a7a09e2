# @package _global_
# Stochastic descent: one row to a step.
train:
  batch_size: 1
  lr: 0.02
  epochs: 30
