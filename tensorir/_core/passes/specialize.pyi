from collections.abc import Mapping
from typing import Any

from tensorir._core.ir.nodes import PrimFunc

def specialize(func: PrimFunc, param_map: Mapping[Any, Any]) -> PrimFunc: ...
