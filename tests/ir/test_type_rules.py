"""Constructors insert no casts, and refuse whatever is ill-typed."""

import pytest

from tensorir import TensorIRError, ir, tir
from tests.support.builders import NOTHING, block, buffer, call, spatial

i, j = tir.Var("i"), tir.Var("j")
wide, x = tir.Var("wide", "int64"), tir.Var("x", "float32")
flag, handle = tir.Var("flag", "bool"), tir.Var("handle", "handle")
lanes = tir.Ramp(i, 1, 4)
A, pairs = buffer("A", (4, 4)), buffer("pairs", (4,), "int32x2")
SERIAL = tir.ForKind.SERIAL
adding = tir.CommReducer([i], [j], [i + j], [0])
axis = tir.IterVar((0, 4), "k", tir.IterVar.CommReduce)
region = tir.BufferRegion(A, [ir.Range(4), ir.Range(4)])

ARITHMETIC = [
    tir.Add,
    tir.Sub,
    tir.Mul,
    tir.Div,
    tir.Mod,
    tir.FloorDiv,
    tir.FloorMod,
    tir.Min,
    tir.Max,
]
COMPARISONS = [tir.EQ, tir.NE, tir.LT, tir.LE, tir.GT, tir.GE]


@pytest.mark.parametrize("kind", ARITHMETIC + COMPARISONS)
def test_binary_nodes_need_one_type(kind):
    assert kind(lanes, lanes).dtype == ("boolx4" if kind in COMPARISONS else "int32x4")
    for other in (wide, x, lanes):
        with pytest.raises(TypeError, match=f"int32 and {other.dtype}"):
            kind(i, other)
    if kind not in (tir.EQ, tir.NE):
        with pytest.raises(TypeError, match="handle"):
            kind(handle, handle)


MISTYPED = {
    "Sub is not defined on bool": lambda: tir.Sub(flag, flag),
    "And needs bool": lambda: tir.And(i, i),
    "bool and boolx4": lambda: tir.Or(flag, lanes < 1),
    "condition of Not": lambda: tir.Not(i),
    "IntImm needs": lambda: tir.IntImm("float32", 1),
    "constant integer, not float": lambda: tir.IntImm("int32", 1.5),
    "FloatImm needs a scalar": lambda: tir.FloatImm("float32x4", 1),
    "cannot cast int32 to int32x4": lambda: tir.Cast("int32x4", i),
    "Select needs values of one type": lambda: tir.Select(flag, i, wide),
    "condition of Select must be bool, not boolx4": lambda: tir.Select(lanes < 1, i, i),
    "must be an integer, not float32": lambda: A[x, 0],
    "only the last index": lambda: A[lanes, 0],
    "a predicate and a mask": lambda: tir.BufferLoad(A, [0, lanes], flag),
    "a base and a stride": lambda: tir.Ramp(i, wide, 4),
    "the base of Ramp": lambda: tir.Ramp(x, x, 4),
    "not 1 of int32": lambda: tir.Broadcast(i, 1),
    "not 2 of int32x4": lambda: tir.Broadcast(lanes, 2),
    "Shuffle needs lanes of one type": lambda: tir.Shuffle([lanes, x], [0]),
    "Let needs a variable and a value": lambda: tir.Let(i, x, i),
    "LetStmt needs a variable and a value": lambda: tir.LetStmt(i, wide, NOTHING),
    "exp takes 1 arguments, not 2": lambda: call("exp", x, x),
    "argument 1 of exp must be a float": lambda: call("exp", i),
    "result of exp must be float32": lambda: call("exp", x, dtype="float64"),
    "argument 2 of shift_left must be int32": lambda: call("shift_left", i, wide),
    "isnan of float32 cannot give boolx4": lambda: call("isnan", x, dtype="boolx4"),
    "the sizes differ": lambda: call("reinterpret", x, dtype="int64"),
    "must be a buffer element": lambda: call("address_of", i, dtype="handle"),
    "a source and a reducer": lambda: tir.Reduce(adding, [x], [axis]),
    "operands and an identity": lambda: tir.CommReducer([i], [j], [i + j], [0.0]),
    "cannot store float32 into A": lambda: tir.BufferStore(A, x, [0, 0]),
    "takes int32x8 here": lambda: tir.BufferStore(pairs, lanes, [lanes]),
    "condition of AssertStmt": lambda: tir.AssertStmt(i, "text", NOTHING),
    "must be a string": lambda: tir.AssertStmt(flag, i, NOTHING),
    "condition of IfThenElse": lambda: tir.IfThenElse(lanes < 1, NOTHING, None),
    "condition of While": lambda: tir.While(i, NOTHING),
    "PointerType": lambda: tir.Allocate(handle, "int32", [1], True, NOTHING),
    "each extent of Allocate": lambda: tir.Allocate(A.data, "int32", [x], True, NOTHING),
    "loop variable must be a scalar integer": lambda: tir.For(x, x, x, SERIAL, NOTHING),
    "a variable and an extent": lambda: tir.For(wide, 0, i, SERIAL, NOTHING),
    "a variable and a min": lambda: tir.For(i, tir.IntImm("int64", 0), 4, SERIAL, NOTHING),
    "BlockRealize needs a variable and a value": lambda: block([spatial(i, 4, wide)], NOTHING),
    "a variable and a range": lambda: tir.IterVar(ir.Range(wide), i, 0),
    "a min and an extent": lambda: ir.Range.from_min_extent(i, wide),
    "each stride of Buffer": lambda: buffer("B", strides=[x]),
    "cannot hold void": lambda: buffer("B", dtype="void"),
    "buffers of one type": lambda: tir.MatchBufferRegion(buffer("B", dtype="int8"), region),
    "must be a handle": lambda: tir.PrimFunc([i], NOTHING, None, {i: A}),
    r"For\.body must be Stmt, not Var": lambda: tir.For(i, 0, 4, SERIAL, i),
    r"Add\.b must be Expr, not NoneType": lambda: tir.Add(i, None),
    "declared_reads must be BufferRegion": lambda: tir.Block([], [None], None, "b", NOTHING),
    "must be a list": lambda: tir.BufferLoad(A, i),
    "needs the argument 'b'": lambda: tir.Add(i),
    r"Add takes \(a, b\)": lambda: tir.Add(i, i, c=i),
    "has no field 'c'": lambda: (i + j).replace(c=i),
    "abstract": tir.PrimExpr,
}

SENSELESS = {
    "128 does not fit in int8": lambda: tir.IntImm("int8", 128),
    "-1 does not fit in uint64": lambda: tir.IntImm("uint64", -1),
    "A has 2 axes, but 1 indices": lambda: A[0],
    "constants below 4": lambda: tir.Shuffle([lanes], [4]),
    "no built-in operation": lambda: tir.Call("int32", "tir.nothing", []),
    "checked can raise": lambda: call("checked", i, flag, "KeyError", ""),
    "combines 1 values, not 2": lambda: tir.Reduce(adding, [i, i], [axis]),
    "no reduction axis": lambda: tir.Reduce(adding, [i], [axis.replace(iter_type=0)]),
    "two statements or more": lambda: tir.SeqStmt([NOTHING]),
    "9 is not a ForKind": lambda: tir.For(i, 0, 4, 9, NOTHING),
    "thread_binding": lambda: tir.For(i, 0, 4, tir.ForKind.THREAD_BINDING, NOTHING),
    "needs a range": lambda: tir.Block([tir.IterVar(None, i, 0)], None, None, "b", NOTHING),
    "0 variables, but 1 values": lambda: block([], NOTHING).replace(iter_values=[i]),
    "the extent -1": lambda: buffer("B", (-1,)),
    "1 axes but 2 strides": lambda: buffer("B", strides=[1, 1]),
    "2 axes, but 1 ranges": lambda: tir.BufferRegion(A, [ir.Range(4)]),
    "more axes than": lambda: tir.MatchBufferRegion(buffer("B", (1, 4, 4)), region),
    "not a parameter": lambda: tir.PrimFunc([], NOTHING, None, {handle: A}),
}


@pytest.mark.parametrize("message", [*MISTYPED, *SENSELESS])
def test_refusals(message):
    with pytest.raises(TypeError if message in MISTYPED else ValueError, match=message) as caught:
        {**MISTYPED, **SENSELESS}[message]()
    assert isinstance(caught.value, TensorIRError)


def test_narrow_constants_are_promoted_to_the_variables_type():
    four = tir.IntImm("int32", 4)
    loop = tir.For(wide, 0, four, SERIAL, NOTHING)
    realize = block([spatial(wide, four, four)], NOTHING)
    promoted = (loop.min, loop.extent, *realize.iter_values, realize.block.iter_vars[0].dom.extent)
    assert {expr.dtype for expr in promoted} == {"int64"}


def test_lanes_multiply():
    assert pairs[lanes].dtype == "int32x8"
    assert tir.Shuffle([lanes, i], [4, 0, 1]).dtype == "int32x3"


def test_a_shape_is_int32_where_it_fits():
    assert [size.dtype for size in buffer("B", (2**31 - 1, 2**31)).shape] == ["int32", "int64"]


def test_sequences_are_flat():
    pair = tir.SeqStmt([NOTHING, NOTHING])
    assert len(tir.SeqStmt([pair, NOTHING, pair])) == 5


def test_what_counts_as_data():
    data = [A[0, 0] + 1, x.astype("int32"), i.astype("int8"), call("as_data", i), call("clz", i)]
    indices = [i * j, wide.astype("int32"), i.astype("int64"), flag.astype("int8"), i >> 1]
    assert [expr.is_data for expr in data + indices] == [True] * 5 + [False] * 5


def test_nodes_cannot_change():
    loop = tir.For(i, 0, 4, SERIAL, NOTHING, annotations={"sizes": [1, 2]})
    assert loop.annotations["sizes"] == (1, 2)
    with pytest.raises(AttributeError):
        loop.extent = i
    with pytest.raises(TypeError):
        loop.annotations["more"] = 1
