# @package _global_
# One recipe for a good model of any table. docs/benchmarks.md compares it with scikit-learn's classifiers.
defaults:
  - override /model: ensemble

encode:
  clip: 3
  bins: 8
  flag_gaps: true

train:
  optimizer: adam
  lr: 0.02
  schedule: cosine
  batch_size: 256
  epochs: 120
  max_steps: 8000
  patience: 30

hydra:
  mode: MULTIRUN
  sweeper:
    params:
      model.activation: sigmoid,relu  # sigmoids suit smooth tables, and ReLUs those with interactions
      train.l2_lambda: 0.1,0.3,1,3,10
