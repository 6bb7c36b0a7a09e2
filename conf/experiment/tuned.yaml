# @package _global_
# One recipe for a good model of any table: nine different networks, each bagged over the folds, and their blend
# with boosted trees and a linear model. docs/benchmarks.md measures it.
defaults:
  - override /model: tuned/wide

auto_size: true

encode:
  clip: 3

train:
  optimizer: adam
  beta2: 0.95
  schedule: cosine_by_step
  warmup_steps: 12
  bag: true

evaluate:
  blend: true
  blend_baselines: true
  blend_prior: 100
  baselines: [boosting]

hydra:
  mode: MULTIRUN
  sweeper:
    params:
      model: tuned/wide,tuned/deep,tuned/smooth,tuned/rules,tuned/sigmoid,tuned/tanh,tuned/sparse,tuned/wave,tuned/ripple
