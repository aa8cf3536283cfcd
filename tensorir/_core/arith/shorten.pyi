# Nothing here is visible from Python: see shorten.pxd.
