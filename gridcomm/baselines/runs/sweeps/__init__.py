"""Grids of recipes and seeds, on local cores or a Dask cluster."""

from gridcomm.baselines.runs.sweeps.runner import sweep

__all__ = ["sweep"]
