"""Where trials train: in threads, on a Dask cluster, or through a Hydra launcher."""
