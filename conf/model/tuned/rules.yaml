# @package _global_
# Fine pieces, most of which the L1 on their scales turns off: sharp rules on a few columns.
defaults:
  - /model/mlp@model
  - _self_

encode: {scaling: robust, bins: 40}
model: {hidden: [32, 32], activation: relu, output: softmax, init: prior, scales: true}
train: {lr: 0.02, epochs: 22, l2_lambda: 1, weight_decay: 0, dropout: 0, scale_l1: 3, scale_lr_factor: 3}
