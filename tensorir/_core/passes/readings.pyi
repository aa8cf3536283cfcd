# Nothing here is visible from Python: see readings.pxd.
