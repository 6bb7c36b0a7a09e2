# @package _global_
# A few units at a high rate, with so much L1 that few pieces stay: a short list of exact rules.
defaults:
  - /model/mlp@model
  - _self_

encode: {scaling: robust, bins: 40}
model: {hidden: [16, 16], activation: relu, output: softmax, init: prior, scales: true}
train: {lr: 0.1, epochs: 30, l2_lambda: 0, weight_decay: 0.1, dropout: 0, scale_l1: 8, scale_lr_factor: 1}
