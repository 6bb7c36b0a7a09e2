# @package _global_
# Learnt cosines of each number, for the fine detail that only a long table shows.
defaults:
  - /model/mlp@model
  - _self_

encode: {scaling: robust, bins: 0}
model: {hidden: [128, 128], activation: relu, output: softmax, init: prior, frequency_scale: 1}
train: {lr: 0.012, epochs: 32, batch_size: 256, l2_lambda: 0, weight_decay: 0.05, dropout: 0}
