# Nothing here is visible from Python: see matches.pxd.
