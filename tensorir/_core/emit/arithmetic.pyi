# Nothing here is visible from Python: see arithmetic.pxd.
