"""Building, calling, saving and exporting kernels."""
