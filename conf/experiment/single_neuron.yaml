# @package _global_
# One neuron, trained until it is logistic or ridge regression.
defaults:
  - override /model: neuron

train:
  lr: 1
  epochs: 1000
