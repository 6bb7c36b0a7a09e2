# @package _global_
# Many linear pieces and many units, held back by dropout.
defaults:
  - /model/mlp@model
  - _self_

encode: {scaling: robust, bins: 24}
model: {hidden: [128, 64], activation: relu, output: softmax, init: prior, scales: true}
train: {lr: 0.012, epochs: 28, l2_lambda: 0, weight_decay: 0.5, dropout: 0.2, scale_l1: 0.2, scale_lr_factor: 2}
