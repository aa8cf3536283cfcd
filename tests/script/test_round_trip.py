"""Printing and then parsing gives the same IR."""

import math
import os
import struct
from random import Random

import ml_dtypes
import numpy as np
import pytest

from tensorir import IRModule, TensorIRError, ir, te, tir, topi
from tensorir._core.ir.buffers import pointer
from tensorir._core.ir.kinds import KINDS
from tensorir._core.ir.nodes import Binary
from tensorir._core.ir.ops import OPS
from tensorir._core.ir.traverse import post_order
from tensorir.driver.lower import pipeline
from tensorir.script import from_source
from tensorir.target import Target
from tests.support.programs import generate
from tests.support.scripts import assert_round_trips

EXAMPLES = int(os.environ.get("TENSORIR_FUZZ_EXAMPLES", 300))
NAMES = [
    "i", "i", "i_1", "t", "T", "I", "range", "float", "for", "None", "Module", "nested_1", "", "_",
    "a b", "a.b", "9",
    'q"uo\'te', "back\\slash", "new\nline", "名前", "ﬁ", "fi", "😀", "\0", "\ud800",
]  # fmt: skip
DTYPES = ["int32", "int32", "int64", "uint8", "uint64", "bool", "float32", "float16", "int32x4"]
BINARY = [cls for cls in KINDS if issubclass(cls, Binary)]


class Wild:
    """Anything that the constructors accept: unfolded constants, free and rebound variables."""

    def __init__(self, seed):
        self.rng = Random(seed)
        self.pick = self.rng.choice
        self.variables = {
            dtype: [tir.Var(self.pick(NAMES), dtype) for _ in range(3)] for dtype in DTYPES
        }
        self.variables["handle"] = [
            pointer(
                self.pick(NAMES), self.pick(["float32", "int32"]), self.pick(["local", "global"])
            )
            for _ in range(4)
        ]
        self.sizes = [tir.Var(self.pick(NAMES), dtype) for dtype in ("int32", "int64") * 2]
        self.reducers = {}
        self.buffers = []
        self.buffers += [self.new_buffer() for _ in range(4)]

    def some(self, make, most=2):
        return [make() for _ in range(self.rng.randint(0, most))]

    def maybe(self, make, otherwise=None):
        return make() if self.rng.random() < 0.3 else otherwise

    def first_that_works(self, makers):
        while True:
            try:
                return self.pick(makers)()
            except (TensorIRError, IndexError):
                continue

    def var(self, dtype):
        return self.pick(self.variables[dtype])

    def constant(self, dtype):
        dtype = ir.as_dtype(dtype)
        if dtype.is_float:
            return tir.const(self.pick([0.0, -0.0, 1.0, 2.0, 0.1, -math.inf, math.nan]), dtype)
        return self.pick(
            [tir.const(0, dtype), tir.const(1, dtype), tir.min_value(dtype), tir.max_value(dtype)]
        )

    def index(self):
        return self.expr(self.pick(["int32", "int64"]), 1)

    def expr(self, dtype, depth=3):
        def part(of=dtype):
            return self.expr(of or self.pick(DTYPES), depth - 1)

        def binary():
            operands = self.pick([dtype, self.pick(DTYPES)])
            return self.pick(BINARY)(part(operands), part(operands))

        def call():
            op = self.pick(list(OPS.values()))
            kinds = {"c": "bool", "i": "int32", "_": None}
            args = [
                "IndexError" if letter == "s"
                else self.var("handle") if letter == "h"
                else self.load() if letter == "l"
                else part(kinds.get(letter, dtype))
                for letter in op.signature[:-2].rstrip("*")
            ]  # fmt: skip
            return tir.Call(dtype, op, args)

        def reduce():
            x, y = tir.Var(self.pick(NAMES), dtype), tir.Var("y", dtype)
            reducer = tir.CommReducer([x], [y], [tir.Max(x, part())], [self.constant(dtype)])
            reducer = self.reducers.setdefault(dtype, reducer)
            return tir.Reduce(reducer, [part()], [self.iter_var([2])], part("bool"))

        makers = [lambda: self.var(dtype), lambda: self.constant(dtype)] * 2
        makers.append(lambda: self.pick(self.sizes))
        if depth > 0:
            makers += [binary] * 6 + [call] * 4 + [reduce] * (depth == 3)
            makers += [
                self.load,
                lambda: tir.Cast(dtype, part(None)),
                lambda: tir.Not(part()),
                lambda: tir.Select(part("bool"), part(), part()),
                lambda: tir.Ramp(part("int32"), part("int32"), 4),
                lambda: tir.Broadcast(part("int32"), 4),
                lambda: tir.Shuffle([part("int32x4")], [2]),
                lambda: tir.Let(self.var("int32"), part("int32"), part()),
                lambda: tir.Call(dtype, ir.GlobalVar(self.pick(NAMES)), []),
            ]
        while (made := self.first_that_works(makers)).dtype != dtype:
            pass
        return made

    def new_buffer(self):
        def size():
            return self.maybe(lambda: self.pick(self.sizes), 8)

        shape, dtype = self.some(size), self.pick(["float32", "int32"])
        return tir.decl_buffer(
            shape, dtype, self.pick(NAMES), self.maybe(lambda: self.var("handle")),
            self.maybe(lambda: [size() for _ in shape]),
            self.maybe(lambda: self.pick([size(), tir.const(0)])), self.maybe(lambda: "shared", ""),
            self.maybe(lambda: 16, 64), self.maybe(lambda: 4, 0),
        )  # fmt: skip

    def load(self):
        buffer = self.pick(self.buffers)
        indices = [self.index() for _ in buffer.shape]
        if indices and self.rng.random() < 0.3:
            indices[-1] = tir.Ramp(indices[-1], self.pick([1, 1, 2]), 4)
        lanes = indices[-1].dtype.lanes if indices else 1
        mask = self.maybe(
            lambda: self.expr("bool", 0).astype(ir.as_dtype("bool").with_lanes(lanes))
        )
        return tir.BufferLoad(buffer, indices, mask)

    def range(self, dtype=None):
        dtype = dtype or self.pick(["int32", "int64", "uint8"])
        start = self.expr(dtype, 1)
        extent = self.maybe(lambda: tir.Sub(self.var(dtype), start), self.expr(dtype, 1))
        return ir.Range.from_min_extent(start, extent)

    def iter_var(self, kinds=(0, 0, 1, 2, 3, 4, 7)):
        dom = self.range()
        var = self.maybe(lambda: self.var(dom.min.dtype), tir.Var(self.pick(NAMES), dom.min.dtype))
        return tir.IterVar(dom, var, self.pick(kinds), self.maybe(lambda: "vthread", ""))

    def region(self):
        buffer = self.pick(self.buffers)
        return tir.BufferRegion(buffer, [self.range() for _ in buffer.shape])

    def attribute(self):
        plain = [None, True, 2**40, 0.1, -math.inf, self.pick(NAMES), [1, [2]], {"a": {"b": 1}}]
        nodes = [self.index, self.load, self.range, self.iter_var, self.region]
        nodes += [lambda: self.pick(self.buffers), lambda: self.var("handle").type_annotation]
        return self.maybe(lambda: self.pick(nodes)(), self.pick(plain))

    def attributes(self):
        return self.maybe(lambda: {self.pick(NAMES): self.attribute()}, {})

    def stmt(self, depth=3):
        def body():
            return self.stmt(depth - 1)

        def store():
            load = self.load()
            value = self.expr("int32").astype(load.dtype)
            return tir.BufferStore(load.buffer, value, load.indices, load.predicate)

        def loop():
            dom, kind = self.range(), self.pick([0, 0, 0, 1, 2, 3, 4])
            var = self.var(dom.min.dtype)
            plain = tir.IterVar(None, tir.Var("iter", var.dtype), 1, "blockIdx.x")
            thread = self.maybe(self.iter_var, plain) if kind == 4 else None
            start = self.maybe(lambda: dom.min, 0)
            return tir.For(var, start, dom.extent, kind, body(), thread, self.attributes())

        def allocate():
            buffer = self.pick(self.buffers)
            inner = self.maybe(body, tir.DeclBuffer(buffer, body()))
            condition = self.maybe(lambda: self.expr("bool"), True)
            return tir.Allocate(
                buffer.data, buffer.dtype, buffer.shape, condition, inner, self.attributes()
            )

        def block():
            axes = self.some(self.iter_var)
            made = tir.Block(
                axes, self.some(self.region), self.some(self.region), self.pick([*NAMES, "root"]),
                body(), self.maybe(body), self.some(lambda: self.pick(self.buffers), 1),
                self.some(lambda: tir.MatchBufferRegion(self.pick(self.buffers), self.region()), 1),
                self.attributes(),
            )  # fmt: skip
            values = [self.expr(axis.dtype, 1) for axis in axes]
            predicate = self.maybe(lambda: self.expr("bool"), True)
            return self.maybe(lambda: made, tir.BlockRealize(values, predicate, made))

        makers = [store, lambda: tir.Evaluate(self.maybe(lambda: 0, self.expr(self.pick(DTYPES))))]
        if depth > 0:
            makers += [loop, loop, allocate, block, block]
            makers += [lambda: tir.SeqStmt([body(), body()])] * 4
            makers += [
                lambda: tir.LetStmt(self.var("int32"), self.expr("int32"), body()),
                lambda: tir.LetStmt(self.var("handle"), self.var("handle"), body()),
                lambda: tir.AttrStmt(self.attribute(), self.pick(NAMES), self.index(), body()),
                lambda: tir.AssertStmt(self.expr("bool"), self.pick(NAMES), body()),
                lambda: tir.DeclBuffer(self.pick(self.buffers), body()),
                lambda: tir.IfThenElse(self.expr("bool"), body(), self.maybe(body)),
                lambda: tir.While(self.expr("bool"), body()),
            ]
        return self.first_that_works(makers)

    def function(self):
        params = list(dict.fromkeys(self.some(lambda: self.pick(self.buffers), 3)))
        params += self.some(lambda: self.pick(self.sizes), 1)
        attrs = self.attributes() | self.maybe(lambda: {"global_symbol": self.pick(NAMES)}, {})
        ret_type = self.maybe(lambda: ir.PrimType(self.pick([*DTYPES, "void"])))
        return tir.PrimFunc(params, self.stmt(), ret_type, attrs=attrs)


def test_generated_programs():
    for seed in range(EXAMPLES):
        assert_round_trips(generate(seed).func)


@pytest.mark.parametrize("seed", range(12))
def test_every_stage_of_lowering(seed):
    x = te.placeholder((te.var("n") if seed % 2 else 37, 19), name="x")
    operator = [topi.nn.softmax, topi.transpose, lambda x: x @ topi.transpose(x)][seed % 3]
    func = te.create_prim_func([x, operator(x)]) if seed < 6 else generate(seed).func
    for _, run in pipeline(Target.of("llvm"), "auto"):
        func = run(func)
        assert_round_trips(func)


def test_anything_that_the_constructors_accept():
    kinds = set()
    for seed in range(EXAMPLES):
        wild = Wild(seed)
        func = wild.function()
        kinds.update(map(type, post_order(func)))
        module = IRModule({wild.pick(NAMES): func, wild.pick(NAMES): wild.function()})
        try:
            assert_round_trips(module if seed % 4 == 0 else func, well_formed=False)
        except TensorIRError as error:
            raise AssertionError(f"seed {seed}") from error
    assert set(KINDS) - kinds == {tir.ProducerLoad, tir.SizeVar, ir.GlobalVar, ir.PointerType}


@pytest.mark.parametrize("size", [16, tir.const(16, "int64"), te.var("n")])
@pytest.mark.parametrize(
    "operator",
    [
        topi.nn.softmax,
        topi.transpose,
        lambda x: topi.argmax(x, 1),
        lambda x: topi.concatenate([x, x]),
        lambda x: x @ topi.transpose(x),
    ],
)
def test_operators(operator, size):
    x = te.placeholder((size, 8), name="x")
    func = te.create_prim_func([x, operator(x)])
    text = assert_round_trips(func)
    assert '    # with T.block("root"):' in text
    assert from_source(text).script() == text


def test_functions_that_share_variables():
    x = te.placeholder((te.var("n"),), name="x")
    func = te.create_prim_func([x, topi.exp(x)])
    module = IRModule({"first": func, "second": func})
    assert ir.structural_hash(from_source(assert_round_trips(module))) == ir.structural_hash(module)


def test_a_thread_extent_attribute():
    thread, A = tir.IterVar((0, 4), "tx", 1, "threadIdx.x"), tir.decl_buffer((4,), "int32")
    body = tir.AttrStmt(thread, "thread_extent", 4, tir.BufferStore(A, thread, [thread]))
    assert_round_trips(tir.PrimFunc([A], body))


def test_a_comparison_with_a_size_keeps_its_order():
    i, n = tir.Var("i"), tir.SizeVar("n")
    assert_round_trips(tir.PrimFunc([i, n], tir.Evaluate(tir.LT(i, n))))


def evaluating(values):
    return tir.PrimFunc([], tir.SeqStmt([tir.Evaluate(value) for value in values]))


@pytest.mark.parametrize("dtype", [np.float16, ml_dtypes.bfloat16, np.float32, np.float64])
def test_floats_keep_their_bits(dtype):
    info, rng = ml_dtypes.finfo(dtype), np.random.default_rng(0)
    with np.errstate(invalid="ignore"):
        numbers = np.frombuffer(rng.bytes(2000 * info.bits // 8), dtype).astype("float64").tolist()
    edges = [0.0, math.inf, math.nan, *map(float, (info.max, info.tiny, info.smallest_subnormal))]
    constants = [tir.const(x, np.dtype(dtype)) for x in numbers + edges + [-x for x in edges]]
    parsed = from_source(evaluating(constants).script())
    assert [struct.pack("d", stmt.value.value) for stmt in parsed.body.seq] == [
        struct.pack("d", constant.value) for constant in constants
    ]


@pytest.mark.parametrize("name", NAMES)
def test_block_and_function_names_are_kept_exactly(name):
    block = tir.BlockRealize([], True, tir.Block([], [], [], name, tir.Evaluate(0)))
    func = tir.PrimFunc([], block, attrs={"global_symbol": name})
    module = from_source(IRModule({name: func, name + " ": func}).script())
    assert list(module) == [name, name + " "]
    for parsed in (from_source(func.script()), *dict(module.named_functions()).values()):
        assert parsed.attrs["global_symbol"] == parsed.body.block.name_hint == name


def test_a_deep_expression():
    x = value = tir.Var("x", "float32")
    for step in range(5000):
        value = [value + 1, 2 - value, tir.exp(value), tir.Select(x > 0, value, x)][step % 4]
    assert_round_trips(tir.PrimFunc([x], tir.Evaluate(value)))


def test_text_grows_with_the_dag():
    x = value = tir.Var("x", "int32")
    for _ in range(1000):
        value = value * value + value
    loops = [tir.For(tir.Var("i"), 0, 4, 0, tir.Evaluate(value)) for _ in range(200)]
    assert len(assert_round_trips(tir.PrimFunc([x], tir.SeqStmt(loops)))) < 200_000


NESTINGS = {
    "let": lambda x, body: tir.LetStmt(tir.Var("x"), x + 1, body),
    "grid": lambda x, body: tir.For(tir.Var("i"), 0, 2, tir.ForKind.SERIAL, body),
    "parallel": lambda x, body: tir.For(tir.Var("i"), 0, 2, tir.ForKind.PARALLEL, body),
    "then": lambda x, body: tir.IfThenElse(x > 0, body, tir.Evaluate(x)),
    "else": lambda x, body: tir.IfThenElse(x > 0, tir.Evaluate(x), body),
    "with": lambda x, body: tir.SeqStmt([tir.LetStmt(tir.Var("x"), x, body), tir.Evaluate(x)]),
    "block": lambda x, body: tir.BlockRealize([], True, tir.Block([], [], [], "b", body)),
}


@pytest.mark.parametrize("nest", NESTINGS.values(), ids=NESTINGS)
def test_deeply_nested_statements(nest):
    x = tir.Var("x")
    body = tir.Evaluate(x)
    for _ in range(3000):
        body = nest(x, body)
    assert_round_trips(tir.PrimFunc([x], body))
