"""Where temporaries live, how large they are, and which share their memory."""

import math

import numpy as np
import pytest

import tensorir
from tensorir import te, tir
from tensorir._core.ir.traverse import find
from tensorir.script import from_source
from tensorir.tir import transform
from tests.support.builders import on_small_stack
from tests.support.passes import ints, rewritten, run
from tests.support.scripts import function

OUT = 'O: T.Buffer((2,), "int32"), n: T.int32'


def sizes(func: tir.PrimFunc) -> list[int]:
    """The bytes of each allocation."""
    return sorted(
        math.prod(extent.value for extent in node.extents) * node.dtype.itemsize
        for node in find(func, tir.Allocate)
    )


def chain(*temporaries: tuple[str, str], last: str = "0") -> tir.PrimFunc:
    """Each temporary is computed from the one before it, in its first and its `last` element."""
    lines = [
        f'T{k} = T.alloc_buffer(({shape},), "{dtype}")'
        for k, (shape, dtype) in enumerate(temporaries)
    ]
    previous = "O[0]"
    for k, (_, dtype) in enumerate(temporaries):
        place = ", ".join(last.replace("@", size) for size in temporaries[k][0].split(","))
        lines.append(f'T{k}[{place}] = T.Cast("{dtype}", {previous}) + T.{dtype}(1)')
        previous = f"T{k}[{place}]"
    return function(OUT, "\n".join([*lines, f'O[1] = T.Cast("int32", {previous})']))


def shared(func: tir.PrimFunc) -> tir.PrimFunc:
    return rewritten(transform.StorageRewrite(), func, ints(5, 0), 3)


def test_a_chain_needs_two_buffers():
    assert sizes(shared(chain(*[("100", "int32")] * 7))) == [400, 400]


def test_memory_is_shared_across_types_and_grows_to_fit():
    func = chain(("3", "int32"), ("2", "float64"), ("21", "int8"), ("4", "int16"), last="@ - 1")
    assert sizes(shared(func)) == [16, 24]


def test_symbolic_sizes_are_shared_only_where_they_are_equal():
    func = chain(("n, 2", "int32"), ("n", "int32"), ("2, n", "float32"), ("n + 1", "int32"))
    assert len(find(shared(func), tir.Allocate)) == 3


@pytest.mark.parametrize(
    ("shape", "dtype", "size"),
    [
        ("16384, 16384", "float32", 2**30),  # past 2^31 bits
        ("32768, 32768", "float32", 2**32),  # bytes
        ("65536, 65537", "int8", 65536 * 65537),  # and elements
    ],
)
def test_sizes_past_2_to_the_31(shape, dtype, size):
    func = chain(("4", "int8"), ("4", "int8"), (shape, dtype), ("4", "int8"), last="@ - 1")
    result = rewritten(transform.StorageRewrite(), func)
    assert sizes(result) == [4, size]
    out = ints(5, 0)
    tensorir.build(result)(out, 0)
    assert out[1] == 9


@pytest.mark.parametrize(
    "body",
    [
        "A[0] = 1\nfor i in range(2):\n    O[i] = A[0]\n    B[0] = 7\n    O[i] = O[i] + B[0]",
        'p: T.handle("int32") = A.data\nV = T.decl_buffer((1,), "int32", data=p)\n'
        "A[0] = 1\nB[0] = 7\nO[0] = V[0] + B[0]",
    ],
    ids=["around a loop", "through a pointer"],
)
def test_what_is_still_alive_is_not_shared(body):
    memory = 'A = T.alloc_buffer((1,), "int32")\nB = T.alloc_buffer((1,), "int32")\n'
    assert sizes(shared(function(OUT, memory + body))) == [4, 4]


def test_storage_scopes_do_not_mix():
    source = """
    A = T.alloc_buffer((1,), "int32", scope="local")
    B = T.alloc_buffer((1,), "int32")
    A[0] = 1
    O[0] = A[0]
    B[0] = 2
    O[1] = B[0]
    """
    assert sizes(shared(function(OUT, source))) == [4, 4]


def stages(count: int, size: int) -> tir.PrimFunc:
    last = first = te.placeholder((size,), "int32")
    for _ in range(count):
        last = te.compute((size,), lambda i, x=last: x[i] + x[size - 1 - i])
    return te.create_prim_func([first, last])


def test_the_pipeline_shares_large_temporaries():
    assert sizes(tensorir.lower(stages(9, 4096), schedule="none")) == [16384, 16384]


def test_a_temporary_moves_into_its_loop_and_shrinks():
    source = """
    C = T.alloc_buffer((4, 6), "int32")
    for i in range(4):
        for j in range(6):
            C[i, j] = i * j
        for j in range(2):
            O[j] = O[j] + C[i, 5 - j]
    """
    result = rewritten(transform.CompactBufferAllocation(), function(OUT, source), ints(0, 0), 0)
    assert sizes(result) == [24]
    assert isinstance(result.body, tir.For)


def test_large_temporaries_leave_a_small_stack_alone():
    kernel = tensorir.build(stages(3, 1 << 20), schedule="none")
    assert (on_small_stack(lambda: kernel(np.ones(1 << 20, "int32"))) == 8).all()


@pytest.mark.parametrize("shape", ["n, n", "n, n, n"])
def test_a_failed_allocation_is_a_memory_error(shape):
    func = chain((shape, "int8"), last="@ - 1")
    assert run(func, ints(5, 0), 2)[0][1] == 6
    kernel = tensorir.build(func, schedule="none")
    with pytest.raises(MemoryError):
        kernel(ints(5, 0), 2**31 - 1)


def test_a_long_chain_of_calls_shares_one_allowance_of_stack():
    def link(number):
        return f"""
    @T.prim_func
    def f{number}(O: T.Buffer((2,), "int32")):
        C = T.alloc_buffer((8000,), "int32")
        C[O[0]] = 1
        {f"Module.f{number - 1}(O.data)" if number else "O[1] = 0"}
        O[1] = O[1] + C[O[0]]
"""

    module = from_source("@I.ir_module\nclass Module:" + "".join(map(link, range(40))))
    kernel, out = tensorir.build(module)["f39"], ints(7, 0)
    on_small_stack(lambda: kernel(out))
    assert out[1] == 40
