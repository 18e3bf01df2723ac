"""Task execution in local processes or on a Dask cluster, with checkpoints and Ctrl-C handling."""
