# Nothing here is visible from Python: see samples.pxd.
