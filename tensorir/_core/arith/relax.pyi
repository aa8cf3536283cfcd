# Nothing here is visible from Python: see relax.pxd.
