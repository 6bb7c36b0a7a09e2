"""The derivation as code. Read activations, costs and deltas, in that order, beside docs/derivation.md.
The plain network needs none of scales, periodic, deep and sparse.

Every tensor holds many networks, the members of a stack, along its first axis. One network is a stack of one.
"""
