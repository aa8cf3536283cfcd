from tensorir._core.ir.nodes import Var
from tensorir._core.schedule.state import State

def compute_at(
    state: State, name: str, loop_var: Var, keep_unit_loops: bool, index: int
) -> None: ...
def reverse_compute_at(
    state: State, name: str, loop_var: Var, keep_unit_loops: bool, index: int
) -> None: ...
