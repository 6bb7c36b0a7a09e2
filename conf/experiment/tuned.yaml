# @package _global_
# One recipe for a good model of any table. docs/benchmarks.md compares it with scikit-learn's classifiers.
encode:
  clip: 3
  bins: 8
  flag_gaps: true

model:
  hidden: [32]
  activation: relu
  output: softmax
  ensemble: 4

train:
  optimizer: adam
  lr: 0.01
  batch_size: 256
  epochs: 200
  patience: 30

hydra:
  mode: MULTIRUN
  sweeper:
    params:
      train.l2_lambda: 0.1,1,3,10,30
