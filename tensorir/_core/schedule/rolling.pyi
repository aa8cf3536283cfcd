from tensorir._core.ir.nodes import Buffer
from tensorir._core.schedule.state import State

def rolling_buffer(state: State, name: str, buffer: Buffer) -> None: ...
