# @package _global_
# Three layers on the plain numbers, for smooth interactions with little noise.
defaults:
  - /model/mlp@model
  - _self_

encode: {scaling: standard, bins: 0}
model: {hidden: [96, 96, 96], activation: relu, output: softmax, init: prior, scales: true}
train: {lr: 0.012, epochs: 28, l2_lambda: 0, weight_decay: 0.3, dropout: 0.03, scale_l1: 0.1, scale_lr_factor: 3}
