# Nothing here is visible from Python: see congruence.pxd.
