# @package _global_
# Sines of many pieces, at a low rate: close to a sum of one curve for each column.
defaults:
  - /model/mlp@model
  - _self_

encode: {scaling: robust, bins: 24}
model: {hidden: [48, 24], activation: sin, output: softmax, init: prior, scales: true}
train: {lr: 0.007, epochs: 30, l2_lambda: 0, weight_decay: 0.1, dropout: 0, scale_l1: 0.5, scale_lr_factor: 6}
