"""Honours `storage_align`, by padding the rows of a temporary once its final size is known."""

import math

from tensorir._core.ir.callbacks import CallbackMutator
from tensorir._core.ir.nodes import Allocate, Block, Expr, IntImm, PrimFunc
from tensorir._core.ir.traverse import find, substitute

_KEY = "buffer_dim_align"
_MAX_PADDING = 4096


def note_alignments(func: PrimFunc) -> PrimFunc:
    """Moves the requests from the blocks, which are about to go, to the function."""
    requests = [
        (block.writes[int(index)].buffer.data, *map(int, rest))
        for block in find(func, Block)
        for index, *rest in block.annotations.get(_KEY, ())
        if int(index) < len(block.writes)
    ]
    return func.with_attr(_KEY, requests) if requests else func


def _padded(shape: list[Expr], axis: int, factor: int, offset: int) -> list[Expr]:
    """The next axis grows until the stride fits. A request that it cannot meet is only a hint."""
    if not 0 <= axis < len(shape) - 1 or factor < 1:
        return shape
    rows, inner = shape[axis + 1], shape[axis + 2 :]
    if not inner:
        rows = rows + (offset - rows) % factor
    elif all(isinstance(extent, IntImm) for extent in (rows, *inner)):
        count, *sizes = (extent.value for extent in (rows, *inner) if isinstance(extent, IntImm))
        paddings = range(min(factor, _MAX_PADDING))
        fitting = (n for n in paddings if ((count + n) * math.prod(sizes) - offset) % factor == 0)
        rows = rows + next(fitting, 0)
    return [*shape[: axis + 1], rows, *inner]


def align_storage(func: PrimFunc) -> PrimFunc:
    if _KEY not in func.attrs:
        return func

    def pad(node: Allocate) -> Allocate:
        own = sorted(tuple(rest) for data, *rest in func.attrs[_KEY] if data is node.buffer_var)
        buffer = getattr(node.body, "buffer", None)
        if not own or buffer is None or buffer.strides or buffer.data is not node.buffer_var:
            return node
        shape = list(buffer.shape)
        for request in reversed(own):
            shape = _padded(shape, *request)
        body = substitute(node.body, {buffer: buffer.replace(shape=shape)})
        return node.replace(extents=shape, body=body)

    return CallbackMutator(None, pad, (Allocate,))(func.without_attr(_KEY))
