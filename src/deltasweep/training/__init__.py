"""The one training loop, its optimisers, and the packing of networks into stacks.

Read `loop` first, then `stack` and `optimizers`, which make one step. `arrays`, `rows` and `batches` bring the rows,
and `members` what each network has of its own. `watch` decides when to stop, and `fit` is what comes back.
"""
