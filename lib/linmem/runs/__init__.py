"""`sweep`, and the store, checkpoints and Dask workers behind it."""
