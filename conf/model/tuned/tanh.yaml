# @package _global_
# One layer on the plain numbers.
defaults:
  - /model/mlp@model
  - _self_

encode: {scaling: standard, bins: 0}
model: {hidden: [32], activation: tanh, output: softmax, init: prior, scales: true}
train: {lr: 0.02, epochs: 25, l2_lambda: 0, weight_decay: 0.3, dropout: 0.1, scale_l1: 0.5, scale_lr_factor: 3}
