# Nothing here is visible from Python: see pointers.pxd.
