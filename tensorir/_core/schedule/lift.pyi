from tensorir._core.ir.nodes import Var
from tensorir._core.schedule.state import State

def lift_block(state: State, loop_var: Var) -> str: ...
