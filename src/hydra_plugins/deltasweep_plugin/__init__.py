"""The sweeper, which Hydra finds by the name of this namespace."""
