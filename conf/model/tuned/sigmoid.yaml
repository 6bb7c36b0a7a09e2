# @package _global_
# One layer of sigmoids, close to a linear model, for small and noisy tables.
defaults:
  - /model/mlp@model
  - _self_

encode: {scaling: standard, bins: 8}
model: {hidden: [32], activation: sigmoid, output: softmax, init: prior, scales: false}
train: {lr: 0.02, epochs: 25, l2_lambda: 1, weight_decay: 0, dropout: 0}
