# Nothing here is visible from Python: see linear.pxd.
