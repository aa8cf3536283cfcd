"""Sorting and searching. Sorts are stable, and NaN is greater than every number."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any

from tensorir import te
from tensorir._core.ir.build import sequence
from tensorir._core.ir.dtype import as_dtype
from tensorir._core.ir.nodes import Buffer, Expr, IfThenElse, Stmt, While
from tensorir._core.ir.operators import where
from tensorir.te import Tensor
from tensorir.topi.loops import Body, grid, is_worth_threads, let, loop, scratch, store
from tensorir.topi.shapes import (
    Checks,
    Size,
    axis_number,
    exact,
    rank_of,
    replaced,
    shape_of,
    simplified,
)

if TYPE_CHECKING:
    from tensorir._core.ir.dtype import DTypeLike

__all__ = ["argsort", "searchsorted", "sort", "topk"]

Order = Callable[[Expr, Expr], Expr]

# Up to this many leaders, insertion beats sorting the whole row even when every element enters.
_FEW_LEADERS = 16


def _ascends(a: Expr, b: Expr) -> Expr:
    """Whether `a` comes strictly before `b`."""
    return (a < b) | (te.isnan(b) & ~te.isnan(a))


def _descends(a: Expr, b: Expr) -> Expr:
    return _ascends(b, a)


def _bit_length(count: Size) -> Size:
    return (
        max(count, 0).bit_length()
        if isinstance(count, int)
        else 64 - te.clz(te.max(exact(count), 0))
    )


class _Row:
    """Scratch for ordering one row: elements and their positions, moved together."""

    def __init__(self, keys: Buffer, positions: Buffer, cursors: Buffer, precedes: Order) -> None:
        self.keys = keys
        self.positions = positions
        self.cursors = cursors
        self.precedes = precedes

    def put(self, at: Sequence[Size], key: Expr, position: Expr) -> Stmt:
        return sequence([store(self.keys, at, key), store(self.positions, at, position)])

    def move(self, source: tuple[Size, Size], target: tuple[Size, Size]) -> Stmt:
        return self.put(target, self.keys[source], self.positions[source])

    def merge_sort(self, element: Callable[[Expr], Expr], length: Size) -> tuple[list[Stmt], Size]:
        """Merges runs of doubling width between two halves. Gives the half that ends up sorted."""
        passes, total = _bit_length(length - 1), exact(length)

        def merge_pass(number: Expr) -> Stmt:
            width = te.const(1, "int64") << number
            return loop(
                "pair",
                te.ceildiv(total, width * 2),
                lambda pair: self._merge(number % 2, pair * width * 2, width, total),
            )

        fill = loop("k", length, lambda k: self.put((0, k), element(k), k))
        return [fill, loop("pass", passes, merge_pass)], passes % 2

    def _merge(self, half: Expr, begin: Expr, width: Expr, total: Expr) -> Body:
        middle, end = te.min(begin + width, total), te.min(begin + width * 2, total)
        left, right = self.cursors[0], self.cursors[1]
        overtakes = self.precedes(self.keys[half, right], self.keys[half, left])
        takes_right = te.all(right < end, te.any(left >= middle, overtakes))

        def advance(k: Expr, from_right: Expr) -> Body:
            return [
                self.move((half, where(from_right, right, left)), (1 - half, begin + k)),
                store(self.cursors, [0], left + (~from_right).astype("int64")),
                store(self.cursors, [1], right + from_right.astype("int64")),
            ]

        return [
            store(self.cursors, [0], begin),
            store(self.cursors, [1], middle),
            loop(
                "k", end - begin, lambda k: let("from_right", takes_right, lambda r: advance(k, r))
            ),
        ]

    def select(self, element: Callable[[Expr], Expr], length: Size, count: int) -> Stmt:
        """Keeps the first `count` in order, in half 0, by insertion."""
        slot = self.cursors[0]

        def insert(k: Expr) -> Stmt:
            key = element(k)
            goes_higher = te.all(slot > 0, self.precedes(key, self.keys[0, slot - 1]))
            shift = [self.move((0, slot - 1), (0, slot)), store(self.cursors, [0], slot - 1)]
            steps = [
                store(self.cursors, [0], te.min(k, count - 1)),
                While(goes_higher, sequence(shift)),
                self.put((0, slot), key, k),
            ]
            enters = te.any(k < count, self.precedes(key, self.keys[0, count - 1]))
            return IfThenElse(enters, sequence(steps))

        return loop("k", length, insert)


def _leaders(
    data: Tensor,
    axis: int,
    count: Size | None,
    is_ascend: bool | int,
    wanted: Sequence[str],
    dtype: DTypeLike,
    user: str,
) -> Any:
    """The first `count` of each row in order, or all for None, as "values" and "indices"."""
    at, shape = axis_number(axis, rank_of(data), user), shape_of(data)
    length = shape[at]
    kept = length if count is None else count
    checks = Checks(user)
    if count is not None:
        checks.require(count <= length, "cannot take {} of {} elements", count, length)
    index_type = as_dtype(dtype)
    if "indices" in wanted:
        checks.positions_fit(length, index_type)
    is_few = isinstance(count, int) and count <= _FEW_LEADERS
    room = (1, kept) if is_few else (2, length)

    def body(ins: list[Buffer], outs: list[Buffer]) -> Stmt:
        def order(i: tuple[Expr, ...], keys: Buffer, positions: Buffer, cursors: Buffer) -> Body:
            row = _Row(keys, positions, cursors, _ascends if is_ascend else _descends)
            results = [keys if kind == "values" else positions for kind in wanted]

            def element(k: Expr) -> Expr:
                return ins[0][*i[:at], k, *i[at:]]

            half: Size
            if isinstance(count, int) and is_few:
                steps, half = [row.select(element, length, count)], 0
            else:
                steps, half = row.merge_sort(element, length)

            def write(k: Expr) -> Body:
                pairs = zip(outs, results, strict=True)
                return [store(out, (*i[:at], k, *i[at:]), result[half, k]) for out, result in pairs]

            return [*steps, loop("k", kept, write)]

        def each_row(*i: Expr) -> Stmt:
            layout = [
                ("keys", room, data.dtype),
                ("positions", room, data.shape[at].dtype),
                ("cursors", [2], "int64"),
            ]
            return scratch(layout, lambda *buffers: order(i, *buffers))

        return grid(replaced(shape, at), each_row, parallel=is_worth_threads(*shape, 8))

    dtypes = [data.dtype if kind == "values" else index_type for kind in wanted]
    shapes = [replaced(data.shape, at, kept)] * len(wanted)
    return te.extern(shapes, [data], body, user, dtypes, requires=checks)


def sort(data: Tensor, axis: int = -1, is_ascend: bool | int = True) -> Tensor:
    return _leaders(data, axis, None, is_ascend, ["values"], "int64", "sort")


def argsort(
    data: Tensor,
    valid_count: None = None,
    axis: int = -1,
    is_ascend: bool | int = True,
    dtype: DTypeLike = "float32",
) -> Tensor:
    """The positions that sort `data`. As in TVM, they are float32 unless `dtype` says otherwise."""
    Checks("argsort").require(valid_count is None, "valid_count is not supported: slice the data")
    return _leaders(data, axis, None, is_ascend, ["indices"], dtype, "argsort")


def topk(
    data: Tensor,
    k: Size = 1,
    axis: int = -1,
    ret_type: str = "both",
    is_ascend: bool = False,
    dtype: DTypeLike = "int64",
) -> Any:
    """The `k` greatest, or least if `is_ascend`, in order. A constant `k` under 1 means all.

    `ret_type` is "values", "indices", or "both" for the pair.
    """
    kinds = {"both": ["values", "indices"], "values": ["values"], "indices": ["indices"]}
    Checks("topk").require(ret_type in kinds, "ret_type is one of {}", [*kinds])
    count = simplified(k)
    is_all = isinstance(count, int) and count < 1
    return _leaders(
        data, axis, None if is_all else count, is_ascend, kinds[ret_type], dtype, "topk"
    )


def searchsorted(
    sorted_sequence: Tensor, values: Tensor, right: bool = False, out_dtype: DTypeLike = "int64"
) -> Tensor:
    """Where each value would go in the ascending last axis: before its equals, or after if `right`.

    A sequence with several axes has a row for each row of `values`.
    """
    checks = Checks("searchsorted")
    checks.require(rank_of(sorted_sequence) > 0, "the sequence needs one axis or more")
    *rows, length = shape_of(sorted_sequence)
    shape = shape_of(values)
    if rows:
        checks.same_shape(rows, shape[:-1], "the leading axes")
    checks.positions_fit(length, as_dtype(out_dtype))
    steps = _bit_length(length)

    def body(ins: list[Buffer], outs: list[Buffer]) -> Stmt:
        def search(i: tuple[Expr, ...], passed: Buffer) -> Body:
            # Settles the bits of the answer from the highest down.
            def try_bit(step: Expr) -> Stmt:
                further = passed[()] + (te.const(1, "int64") << (steps - 1 - step))
                last, value = ins[0][*i[: len(rows)], further - 1], ins[1][i]
                is_passed = ~_ascends(value, last) if right else _ascends(last, value)
                accepted = te.all(further <= exact(length), is_passed)
                return store(passed, (), where(accepted, further, passed[()]))

            return [
                store(passed, (), 0),
                loop("step", steps, try_bit),
                store(outs[0], i, passed[()]),
            ]

        return grid(
            shape,
            lambda *i: scratch([("passed", (), "int64")], lambda passed: search(i, passed)),
            parallel=is_worth_threads(*shape, 8),
        )

    inputs = [sorted_sequence, values]
    return te.extern([values.shape], inputs, body, "searchsorted", out_dtype, requires=checks)
