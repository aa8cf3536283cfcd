# Nothing here is visible from Python: see digits.pxd.
