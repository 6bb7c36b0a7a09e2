"""The one training loop, its optimisers, and the packing of networks into stacks."""
