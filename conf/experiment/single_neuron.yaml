# @package _global_
# One neuron, trained until it is logistic or ridge regression.
defaults:
  - override /model: neuron

train:
  optimizer: momentum  # as quick as plain descent at a rate of 1, which diverges on a linear output
  lr: 0.1
  epochs: 1000
