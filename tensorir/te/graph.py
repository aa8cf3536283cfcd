"""Walking the graph of stages."""

from collections.abc import Iterable

from tensorir.te.tensor import Operation, Tensor


def stages_behind(tensors: Iterable[Tensor]) -> list[Operation]:
    """The operations that `tensors` come from, each after those that it reads."""
    order: list[Operation] = []
    seen: set[Operation] = set()
    path: list[Operation] = []
    unread = [iter(tensors)]
    while unread:
        tensor = next(unread[-1], None)
        if tensor is None:
            unread.pop()
            if path:
                order.append(path.pop())
        elif tensor.op not in seen:
            seen.add(tensor.op)
            path.append(tensor.op)
            unread.append(iter(tensor.op.input_tensors))
    return order
