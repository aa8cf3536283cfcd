"""Applies random primitives to a random program, and checks everything that a schedule promises.

    python -m tests.support.schedule_fuzzer FIRST_SEED COUNT

runs many, prints each failure with its trace, and ends with the share of steps accepted.
"""

from __future__ import annotations

import sys
import traceback
import warnings
from collections import Counter
from collections.abc import Callable
from random import Random
from typing import Any

import tensorir
from tensorir import ir, tir
from tensorir._core.analysis.costs import step_count
from tensorir.tir.analysis import verify
from tests.support.schedule_programs import schedulable

_WEIGHTS = {
    "split": 7, "fuse": 2, "reorder": 4, "merge": 1, "loop_partition": 0.5, "add_unit_loop": 0.3,
    "parallel": 1.5, "vectorize": 1.5, "vectorize_reduction": 0.5, "unroll": 0.5, "annotate": 0.2,
    "compute_at": 6, "reverse_compute_at": 6, "compute_inline": 1.5, "reverse_compute_inline": 2,
    "cache_read": 2, "cache_write": 2.5, "reindex": 1, "set_scope": 0.3, "storage_align": 0.5,
    "rolling_buffer": 1.5, "rfactor": 2, "decompose_reduction": 2, "decompose_padding": 1,
    "pad_einsum": 0.7, "transform_layout": 1, "transform_block_layout": 1, "blockize": 1.5,
}  # fmt: skip
_MAPS: list[Callable[..., Any]] = [
    lambda *i: i[::-1],
    lambda *i: [*i[:-1], i[-1] // 2, i[-1] % 2],
    lambda *i: [i[0] // 4, *i[1:], i[0] % 4],
    lambda *i: [i[0] * 4 + i[-1], *i[1:-1]],
    lambda *i: [*i[:-1], i[-1] + 1],
    lambda *i: [*i[:-1], i[-1] + i[0]],
    lambda *i: [*i[:-1], i[-1] // 2],
    lambda *i: [3 - i[0], *i[1:]],
]
_LARGEST_EXTENT = 8
_MAX_STEPS = 30_000  # nested recomputation can be right and still take the interpreter hours
COMPILED_SHARE = 8  # one sequence in this many also runs as machine code


class _Steps:
    """Draws arguments that often make sense, and sometimes do not."""

    def __init__(self, rng: Random, sch: tir.Schedule) -> None:
        self.rng, self.sch = rng, sch

    def blocks(self, parent: Any = "root") -> list[Any]:
        children = self.sch.get_child_blocks(parent)
        return children + [inner for child in children for inner in self.blocks(child)]

    def loops(self, block: Any) -> list[Any]:
        return self.sch.get_loops(block) or self.sch.get_child_loops("root")

    def loop_near(self, block: Any, neighbours: list[Any]) -> Any:
        if not neighbours or self.rng.random() < 0.1:
            neighbours = self.blocks()
        return self.rng.choice(self.loops(self.rng.choice(neighbours)))

    def arguments(self, name: str) -> tuple[Any, ...]:
        rng, sch, blocks = self.rng, self.sch, self.blocks()
        if name in ("rfactor", "decompose_reduction", "vectorize_reduction"):
            blocks = [block for block in blocks if sch.get(block).init is not None] or blocks
        if name in ("compute_at", "compute_inline", "rolling_buffer"):
            blocks = [block for block in blocks if sch.get_consumers(block)] or blocks
        if name.startswith("reverse"):
            blocks = [block for block in blocks if sch.get_producers(block)] or blocks
        block = rng.choice(blocks)
        loops, node = self.loops(block), sch.get(block)
        start, role = rng.choice(range(len(loops))), rng.choice(("read", "write"))
        loop, factor = loops[start], rng.choice((1, 2, 2, 2, 3, 3, 4))
        number = rng.randrange(len(node.reads) or 1) if role == "read" else 0
        match name:
            case "split":
                return loop, rng.choice([[None, factor]] * 3 + [[factor, None], [2, None, 2]])
            case "fuse":
                return tuple(loops[start : start + rng.choice((2, 2, 3))])
            case "reorder":
                return tuple(rng.sample(loops[start:], len(loops) - start))
            case "merge":
                return loop, self.loops(rng.choice(blocks))[: start + 1][-1]
            case "loop_partition":
                return loop, rng.choice(([factor], [1, factor, None]))
            case "compute_at" | "reverse_compute_at":
                near = (
                    sch.get_consumers(block) if name == "compute_at" else sch.get_producers(block)
                )
                return block, self.loop_near(block, near), rng.random() < 0.5, rng.choice((-1, -2))
            case "compute_inline" | "reverse_compute_inline":
                return (block,)
            case "cache_read":
                readers = [block, rng.choice(blocks)] if rng.random() < 0.2 else None
                return block, rng.randrange(len(node.reads) or 1), "local", readers
            case "cache_write":
                return block, 0, "local", sch.get_consumers(block) if rng.random() < 0.2 else None
            case "set_scope":
                return block, 0, "shared"
            case "storage_align":
                return block, 0, rng.choice((0, -2)), 8, factor
            case "reindex":
                return block, (role, number)
            case "rolling_buffer":
                return block, 0
            case "rfactor":
                return rng.choice(loops[-2:]), rng.choice((0, -1, 1))
            case "decompose_reduction" | "decompose_padding":
                return block, loop
            case "pad_einsum":
                return block, [rng.choice((1, 2, 4)) for _ in node.iter_vars]
            case "transform_layout":
                buffer = (node.reads if role == "read" else node.writes)[number].buffer
                if buffer in sch.mod["main"].param_buffers or not buffer.shape:
                    raise IndexError  # the arguments would have to change too
                return block, (role, number), rng.choice(_MAPS), rng.choice((None, 0))
            case "transform_block_layout":
                return block, rng.choice(_MAPS[: len(_MAPS) if node.iter_vars else 1])
            case "annotate":
                return rng.choice((block, loop)), "note", factor
            case "blockize" if rng.random() < 0.2:
                return (blocks[blocks.index(block) :][:2],)
            case "vectorize" | "vectorize_reduction" if rng.random() < 0.7:
                return (loops[-1],)
        return (loop,)


def run_sequence(seed: int, tally: Counter[tuple[str, bool]]) -> None:
    """`tally` counts each primitive, by whether it was accepted."""
    rng, program = Random(f"steps {seed}"), schedulable(seed)
    sch = tir.Schedule(program.func)
    try:
        steps = _Steps(rng, sch)
        for name in rng.choices(list(_WEIGHTS), list(_WEIGHTS.values()), k=rng.randint(4, 16)):
            try:
                arguments = steps.arguments(name)
            except (IndexError, tir.ScheduleError):
                continue  # the program has nothing to apply it to
            before, length, earlier = sch.mod["main"], len(sch.trace.insts), sch.copy()
            try:
                getattr(sch, name)(*arguments)
            except tir.ScheduleError:
                assert sch.mod["main"] is before and len(sch.trace.insts) == length
                tally[name, False] += 1
            else:
                if step_count(sch.mod["main"].body, _LARGEST_EXTENT) > _MAX_STEPS:
                    sch = earlier
                    break
                tally[name, True] += 1
        result = sch.mod["main"]
        verify(result)
        program.check_rewrite(result)
        if seed % COMPILED_SHARE == 0:
            _check_trace(program.func, sch)
            with warnings.catch_warnings():
                warnings.simplefilter("ignore")  # a loop that runs serially is slow, not wrong
                program.check(tensorir.build(sch))
    except Exception as error:
        lines = [line for line in sch.trace.as_python() if ".get_" not in line]
        error.add_note(f"seed {seed}, after:\n" + "\n".join(lines) + f"\n{sch.mod['main']}")
        raise


def _check_trace(func: tir.PrimFunc, sch: tir.Schedule) -> None:
    names: dict[str, Any] = {}
    exec(str(sch.trace), names)
    for apply in (names["apply_trace"], sch.trace.apply_to_schedule):
        again = tir.Schedule(func)
        apply(again)
        ir.assert_structural_equal(again.mod, sch.mod)


def main(first: int, count: int) -> int:
    tally: Counter[tuple[str, bool]] = Counter()
    failures = 0
    for seed in range(first, first + count):
        try:
            run_sequence(seed, tally)
        except Exception:
            failures += 1
            traceback.print_exc()
    for name in _WEIGHTS:
        print(f"{name:24}{tally[name, True]:8} of {tally[name, True] + tally[name, False]}")
    accepted = sum(tally[name, True] for name in _WEIGHTS)
    print(f"{count} sequences, {failures} failed; {accepted} of {tally.total()} steps accepted")
    return min(failures, 1)


if __name__ == "__main__":
    sys.exit(main(*map(int, sys.argv[1:])))
