# @package _global_
# One small network, as train.yaml and model/mlp.yaml describe it.
