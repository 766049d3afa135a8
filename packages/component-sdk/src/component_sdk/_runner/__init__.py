"""Executes the IR on this machine or on a Dask cluster."""
