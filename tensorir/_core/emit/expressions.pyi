# Nothing here is visible from Python: see expressions.pxd.
