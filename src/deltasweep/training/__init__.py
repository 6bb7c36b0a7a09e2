"""The one training loop, its optimisers, and the packing of networks into stacks.

Read `loop` first, then `stack` and `optimizers`, which make one step. `rows` and `batches` bring the rows.
`monitor` decides when to stop, and `fit` is what comes back.
"""
