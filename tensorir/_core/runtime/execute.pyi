IS_RELEASE_BUILD: bool
SYMBOLS: dict[str, int]

def thread_count() -> int: ...
