# The network of experiment=deep.
defaults:
  - mlp
  - _self_

hidden: [32, 16, 8]
activation: relu
