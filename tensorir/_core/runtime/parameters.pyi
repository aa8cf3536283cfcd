from tensorir._core.runtime.signature import Signature

class Parameter:
    def __init__(self, signature: Signature, position: int) -> None: ...
