ITER_TYPES: tuple[str, ...]
