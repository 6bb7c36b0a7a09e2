# @package _global_
# Sines of the plain numbers. They are bounded and smooth, so they err on other rows than ReLUs do.
defaults:
  - /model/mlp@model
  - _self_

encode: {scaling: standard, bins: 0}
model: {hidden: [96, 48], activation: sin, output: softmax, init: prior, scales: true}
train: {lr: 0.025, epochs: 40, l2_lambda: 0, weight_decay: 0.1, dropout: 0.1, scale_l1: 0.3, scale_lr_factor: 1}
