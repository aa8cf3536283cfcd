"""Stages whose body is any statement."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING, Any

from tensorir._core.errors import IRTypeError, IRValueError
from tensorir._core.ir.buffers import decl_buffer, strides_of
from tensorir._core.ir.dtype import as_dtype
from tensorir._core.ir.nodes import Buffer, BufferStore, Evaluate, Expr, Node, Stmt, Var
from tensorir._core.ir.operators import cast
from tensorir._core.ir.traverse import find, renew_definitions, substitute
from tensorir._core.te.tracing import as_shape, tensors_read
from tensorir.te.tensor import Operation, Requirement, Tensor

if TYPE_CHECKING:
    from tensorir._core.ir.dtype import DTypeLike


class ExternOp(Operation):
    """Runs `body`, which reads `inputs` and writes the outputs through stand-in buffers."""

    def __init__(
        self,
        name: str,
        inputs: Sequence[Tensor],
        input_placeholders: Sequence[Buffer],
        output_placeholders: Sequence[Buffer],
        shapes: Sequence[tuple[Expr, ...]],
        body: Stmt,
        **options: Any,
    ) -> None:
        results = [
            (shape, out.dtype) for shape, out in zip(shapes, output_placeholders, strict=True)
        ]
        super().__init__(name, results, (*inputs, *tensors_read([body])), **options)
        self.inputs = tuple(inputs)
        self.input_placeholders = tuple(input_placeholders)
        self.output_placeholders = tuple(output_placeholders)
        self.body = body

    def body_on(self, buffers: Sequence[Buffer]) -> Stmt:
        """A fresh copy of the body that uses `buffers`: the inputs', then the outputs'."""
        replacements: dict[Node, Node] = {}
        stand_ins = self.input_placeholders + self.output_placeholders
        for stand_in, buffer in zip(stand_ins, buffers, strict=True):
            replacements |= {stand_in: buffer, stand_in.data: buffer.data}
            for declared, actual in _layout_pairs(stand_in, buffer):
                if isinstance(declared, Var) and declared is not actual:
                    replacements[declared] = cast(declared.dtype, actual)
        return renew_definitions(substitute(self.body, replacements))


def _layout_pairs(stand_in: Buffer, buffer: Buffer) -> list[tuple[Expr, Expr]]:
    return [
        (stand_in.elem_offset, buffer.elem_offset),
        *zip(stand_in.shape, buffer.shape, strict=True),
        *zip(stand_in.strides, strides_of(buffer), strict=False),
    ]


def _stand_ins(
    given: Buffer | Sequence[Buffer] | None, plain: list[Buffer], name: str
) -> list[Buffer]:
    """The user's own buffers, if there are any and they can describe the `plain` ones."""
    if given is None:
        return plain
    buffers = [given] if isinstance(given, Buffer) else list(given)
    if len(buffers) != len(plain):
        raise IRValueError(f"{name} needs {len(plain)} buffers, not {len(buffers)}")
    for buffer, wanted in zip(buffers, plain, strict=True):
        if (
            buffer.dtype is not wanted.dtype
            or len(buffer.shape) != len(wanted.shape)
            or not all(isinstance(a, Var) or a == b for a, b in _layout_pairs(buffer, wanted))
        ):
            raise IRValueError(
                f"buffer {buffer.name} of {name} does not describe {wanted.name}, which is "
                f"compact, of {wanted.dtype}, and has the shape {list(wanted.shape)}"
            )
    return buffers


def extern(
    shape: Any,
    inputs: Sequence[Tensor],
    fcompute: Callable[[list[Buffer], list[Buffer]], Stmt | Expr],
    name: str = "extern",
    dtype: DTypeLike | Sequence[DTypeLike] | None = None,
    in_buffers: Buffer | Sequence[Buffer] | None = None,
    out_buffers: Buffer | Sequence[Buffer] | None = None,
    tag: str = "",
    attrs: Mapping[str, Any] | None = None,
    *,
    requires: Sequence[Requirement] = (),
) -> Any:
    """The tensor that the statement `fcompute(input_buffers, output_buffers)` writes.

    With a list of shapes there is a tensor for each. The type is the inputs' unless one is given.
    """
    several = isinstance(shape, (list, tuple)) and shape and isinstance(shape[0], (list, tuple))
    shapes = [as_shape(one, name) for one in (shape if several else [shape])]
    if not isinstance(inputs, (list, tuple)) or not all(isinstance(x, Tensor) for x in inputs):
        raise IRTypeError(f"the inputs of {name} must be a list of tensors")
    if dtype is None and out_buffers is not None:
        dtype = [
            b.dtype for b in ([out_buffers] if isinstance(out_buffers, Buffer) else out_buffers)
        ]
    if dtype is None:
        if len({tensor.dtype for tensor in inputs}) != 1:
            raise IRTypeError(f"the inputs of {name} do not say what type it has: give a dtype")
        dtype = inputs[0].dtype
    dtypes: Sequence[Any] = dtype if isinstance(dtype, (list, tuple)) else [dtype] * len(shapes)
    if len(dtypes) != len(shapes):
        raise IRValueError(f"{name} has {len(shapes)} shapes but {len(dtypes)} types")

    ins = _stand_ins(in_buffers, [decl_buffer(x.shape, x.dtype, x.name) for x in inputs], name)
    plain = [decl_buffer(s, as_dtype(t), name) for s, t in zip(shapes, dtypes, strict=True)]
    outs = _stand_ins(out_buffers, plain, name)
    body = fcompute(list(ins), list(outs))
    if isinstance(body, Expr):
        body = Evaluate(body)
    if not isinstance(body, Stmt):
        raise IRTypeError(f"the function of {name} must return a statement or a call")
    read_only = {buffer.data for buffer in ins}
    for store in find(body, BufferStore):
        if store.buffer.data in read_only:
            raise IRValueError(f"{name} writes to its input {store.buffer.name}")

    op = ExternOp(name, inputs, ins, outs, shapes, body, tag=tag, attrs=attrs, requires=requires)
    return op.output(0) if len(outs) == 1 else op.outputs
