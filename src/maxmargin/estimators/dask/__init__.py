"""Dask collections, given to `fit` or to `predict`."""
