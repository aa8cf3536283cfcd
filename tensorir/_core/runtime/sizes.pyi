from tensorir._core.runtime.signature import Signature

class Sizes:
    def __init__(self, signature: Signature) -> None: ...
