"""Where runs are carried out: this process, local workers, dask and batch systems."""
