"""Where attempts run: under fork servers here, or on a Dask cluster."""
