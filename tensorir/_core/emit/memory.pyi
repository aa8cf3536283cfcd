# Nothing here is visible from Python: see memory.pxd.
