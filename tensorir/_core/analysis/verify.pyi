from tensorir._core.ir.module import IRModule
from tensorir._core.ir.nodes import PrimFunc

STAGES: tuple[str, ...]

def verify(program: PrimFunc | IRModule, stage: str = "source") -> None: ...
