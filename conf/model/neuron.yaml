# No hidden layer: logistic regression.
defaults:
  - mlp
  - _self_

hidden: []
