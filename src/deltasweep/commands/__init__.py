"""The commands besides `train`. Each module's `run` takes the resolved config."""
