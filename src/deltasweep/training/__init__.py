"""The one training loop, its optimisers, and the packing of networks into stacks.

Read `loop` first, then `stack` and `optimizers`, which make one step. `arrays`, `rows` and `batches` bring the rows;
`members` and `schedules` what each network has of its own; `watch` and the modules that it calls decide when to stop.
"""
