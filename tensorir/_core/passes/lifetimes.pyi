# Nothing here is visible from Python: see lifetimes.pxd.
