# Four networks, averaged.
defaults:
  - mlp
  - _self_

hidden: [32]
output: softmax
ensemble: 4
