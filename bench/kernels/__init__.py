"""Kernels, as each peer writes them best. To add one, add an entry to the file of its family."""

from bench.kernels import convolutions, elementwise, images, layers, products, reductions
from bench.kernels.table import ROWS, SEED

__all__ = ["ROWS", "SEED"]
__all__ += ["convolutions", "elementwise", "images", "layers", "products", "reductions"]
