from tensorir._core.ir.nodes import PrimFunc, Var
from tensorir._core.schedule.state import State

def tensorize(state: State, key: str | Var, desc: PrimFunc, impl: PrimFunc) -> None: ...
