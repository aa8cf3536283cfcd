# Nothing here is visible from Python: see edges.pxd.
