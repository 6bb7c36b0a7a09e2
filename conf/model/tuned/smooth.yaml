# @package _global_
# Three layers on a few pieces.
defaults:
  - /model/mlp@model
  - _self_

encode: {scaling: standard, bins: 8}
model: {hidden: [64, 64, 64], activation: relu, output: softmax, init: prior, scales: true}
train: {lr: 0.015, epochs: 28, l2_lambda: 0, weight_decay: 0.7, dropout: 0, scale_l1: 0.2, scale_lr_factor: 3}
