# Nothing here is visible from Python: see layout.pxd.
