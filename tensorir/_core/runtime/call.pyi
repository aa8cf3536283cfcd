from collections.abc import Sequence
from typing import Any

from tensorir._core.runtime.signature import Signature

class Function:
    signature: Signature
    def __init__(
        self,
        signature: Signature,
        failures: Sequence[Sequence[str]],
        address: int = 0,
        owner: object = None,
        refusal: str | None = None,
    ) -> None: ...
    def __call__(self, *arguments: Any) -> Any: ...
