"""Where attempts run: in worker processes here, or on a Dask cluster."""
