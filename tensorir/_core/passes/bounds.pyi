# Nothing here is visible from Python: see bounds.pxd.
