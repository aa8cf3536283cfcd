# Nothing here is visible from Python: see conditions.pxd.
