# Nothing here is visible from Python: see registers.pxd.
