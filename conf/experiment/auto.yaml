# @package _global_
# Before Hydra composes, config/presets.py puts tuned in its place where that suits. Anywhere else it is plain.
