# @package _global_
# One recipe for a good model of any table: a few different networks, each bagged over the folds, and their blend
# with boosted trees and a linear model. docs/benchmarks.md measures it.
defaults:
  - override /model: tuned/deep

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
      # The number of rows decides which of them train; see settings/size.py.
      model: tuned/deep,tuned/smooth,tuned/sparse,tuned/wave,tuned/ripple,tuned/periodic
