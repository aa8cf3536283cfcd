# Nothing here is visible from Python: see writer.pxd.
