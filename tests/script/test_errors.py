"""A script gives a result, or an error that points at its cause."""

import os
import re
import warnings
from random import Random

import pytest

from tensorir import InternalError, TensorIRError
from tensorir.script import from_source
from tensorir.script import tir as T
from tests.support.programs import generate
from tests.support.scripts import assert_round_trips, function

EXAMPLES = int(os.environ.get("TENSORIR_FUZZ_EXAMPLES", 1500))
PARAMETERS = 'A: T.Buffer((8, 8)), B: T.Buffer((8,), "int8"), h: T.handle, m: T.int32'


def marked(error):
    """The text above the carets."""
    _, text, carets = re.search(r"( \d+ \| )(.*)\n +\| (.*)", str(error)).groups()
    return text[carets.index("^") : len(carets)]


@pytest.mark.parametrize(
    ("body", "builtin", "culprit", "message"),
    [
        ("A[0, 0] = 1 + mm", NameError, "mm", "did you mean 'm'"),
        ("if m > 0: x = 1\nB[0] = x", NameError, "x", "not defined"),
        ("A[0, 0] = T.expp(1.0)", AttributeError, "T.expp", "did you mean 'exp'"),
        ("A[0, 0] = 2 * A[0]", ValueError, "A[0]", "has 2 axes"),
        ("A[0, 0] = 1 + m / 2", TypeError, "m / 2", "ambiguous"),
        ("B[0] = m // 0", ZeroDivisionError, "m // 0", "zero"),
        ("B[0] = 300", ValueError, "B[0] = 300", "does not fit in int8"),
        ("B[0] = A.shape[2]", IndexError, "A.shape[2]", "out of range"),
        ("B[0] = m[0]", TypeError, "m[0]", "only a buffer"),
        ('名 = "é"; B[0] = (m + h) * 2', TypeError, "m + h", "cannot combine"),
        ("if m > 0:\n\tB[0] = zz", NameError, "zz", "not defined"),
        ("for i in range(1.5): pass", TypeError, "for i in range(1.5): pass", "integers"),
        ("for i in [1, 2]: pass", TypeError, "for i in [1, 2]: pass", "range"),
        ("for i, j in T.grid(2): pass", ValueError, "for i, j in T.grid(2): pass", "2 names"),
        ("for i in range(4): break", NotImplementedError, "break", "while"),
        ("while m > 0: m -= 1", SyntaxError, "m -= 1", "copy it first"),
        ("if (m, m) == (0, 0): pass", TypeError, "(m, m) == (0, 0)", "one by one"),
        ("if m in (0, 1): pass", TypeError, "m in (0, 1)", "compare with =="),
        ("x = [i for i in (0, 1) if i == m]", TypeError, "[i for i in (0, 1) if i == m]", "known"),
        ("T.alloc_buffer(4, n=1)", TypeError, "T.alloc_buffer(4, n=1)", "T.alloc_buffer() got"),
        ("del m", SyntaxError, "del m", "no such statement"),
        ("B[0] = (x := 1)", SyntaxError, "x := 1", "no such expression"),
        ("B[0] = = 1", SyntaxError, "=", "invalid syntax"),
        ("T.reads(A[0, 0])", SyntaxError, "T.reads(A[0, 0])", "inside `with T.block"),
        ('T.block("b")', SyntaxError, 'T.block("b")', "write `with"),
        ("with m: pass", SyntaxError, "with m: pass", "takes T.block"),
        ('with T.block(): v = T.axis.remap("S", [m])', ValueError, 'T.axis.remap("S", [m])',
         "no loop"),
        ("C = T.match_buffer(m, (4,))", ValueError, "T.match_buffer(m, (4,))", "no T.handle"),
        ("C = T.decl_buffer((4,), data=h)", TypeError, "T.decl_buffer((4,), data=h)", "opaque"),
        ('C = T.alloc_buffer(4, "real")', TypeError, 'T.alloc_buffer(4, "real")', "not a type"),
        ('T.func_attr({"f": T.exp})', TypeError, 'T.func_attr({"f": T.exp})', "cannot hold"),
        ("i = T.int32()\nB[i] = 0", ValueError, "B[i] = 0", "not defined"),
    ],
)  # fmt: skip
def test_an_error_is_the_fitting_builtin_and_points_at_its_cause(body, builtin, culprit, message):
    with pytest.raises(builtin, match=re.escape(message)) as caught:
        function(PARAMETERS, body, filename="kernel.py")
    assert isinstance(caught.value, TensorIRError)
    assert str(caught.value).startswith(f"kernel.py:{3 + body.count(chr(10))}:")
    assert marked(caught.value) == culprit


def test_an_error_in_a_macro_names_the_call_too():
    text = "@T.macro\ndef bad():\n  T.evaluate(x)\n@T.prim_func\ndef f():\n  bad()"
    with pytest.raises(NameError, match=r"(?s)^<script>:3:14: .*called at <script>:6:3$"):
        from_source(text)


@pytest.mark.parametrize(
    "text",
    [
        "", "\0", "x = 1", "def f(): pass", "class M: pass", "@T.prim_func\ndef f(x): pass",
        "@T.prim_func\ndef f(x: int): pass", "@T.prim_func\ndef f(*x): pass",
        "@T.prim_func(fast=True)\ndef f(): pass", "@T.prim_func\ndef f(): pass\n" * 2,
        "@T.prim_func\ndef f(x: T.int32, x: T.int32): pass", None,
    ],
)  # fmt: skip
def test_text_that_is_no_program(text):
    with pytest.raises(TensorIRError):
        from_source(text)


@pytest.mark.parametrize(
    "expression",
    [
        "open(path, 'w')", "__import__('pathlib').Path(path).touch()", "eval('1')", "vars(T)",
        "T.__dict__", "T.__builtins__", "T.types", "T.as_dtype", "T.__getattr__('Any')",
        "T.exp.__globals__", "T.axis.__class__", "m.__class__", "A.replace()", "A.dtype.numpy",
        "'{0.__class__}'.format(m)", "(lambda: 0).__code__", "T.prim_func.options", "I.__spec__",
        "T.prim_func(T.exp)", "I.module_attrs({})", "given.touch()",
    ],
)  # fmt: skip
def test_text_reaches_nothing_of_python(expression, tmp_path):
    path = tmp_path / "touched"
    with pytest.raises(TensorIRError):
        function(
            PARAMETERS,
            f"x = T.meta_var({expression})",
            extra_vars={"path": str(path), "given": path},
        )
    assert not path.exists()


@pytest.mark.parametrize(
    "body",
    [
        "x = 10 ** 10 ** 10",
        "x = 1 << 10 ** 10",
        "x = [0] * 10 ** 10",
        "x = 'text' * 10 ** 10",
        "x = list(range(10 ** 10))",
        "x = [0, 0]\n" + "x = [x, x]\n" * 60,
        "x = " + "m + " * 20000 + "m",
        "x = " + "-" * 20000 + "m",
        "f = lambda g: g(g)\nx = f(f)",
    ],
    ids=lambda body: body[:24],
)
def test_text_cannot_ask_for_unbounded_work(body):
    with pytest.raises(TensorIRError, match=r"at most|steps|too deeply"):
        function(PARAMETERS, body)


def test_a_macro_that_never_ends():
    with pytest.raises(TensorIRError, match="ever end"):
        from_source("@T.macro\ndef again():\n  again()\n@T.prim_func\ndef f():\n  again()")


def test_a_long_sum_written_by_hand():
    assert function("m: T.int32", "T.evaluate(" + "m + " * 2000 + "m)").body.value.depth == 2001


# ---- Mutated scripts

HANDWRITTEN = """
N = 4
@T.macro
def twice(x, by=2):
    return x * by
@T.macro(hygienic=False)
def clear(C):
    C[0] = m
@I.ir_module
class Module:
    I.module_attrs({"a": [1, 2.5]})
    @T.prim_func
    def main(a: T.handle, B: T.Buffer[("k", N), "float32"], m: T.int32) -> T.int32:
        n = T.var("int64")
        A = T.match_buffer(a, (n, N), strides=("s", 1), offset_factor=1)
        C = T.alloc_buffer([size for size in (N,)], "int32", scope="local")
        clear(C)
        total = 0
        for i, j in T.grid(n, N):
            with T.block(f"b{N}"):
                vi, vj = T.axis.remap("SR", [i, j])
                T.where(i < 3 and not j == 1)
                T.reads(A[vi, 0:N])
                T.block_attr({"r": T.comm_reducer(lambda x, y: x + y, [T.float32(0)])})
                S = T.match_buffer(A[vi, 0:2], (2,), offset_factor=1)
                with T.init():
                    B[vi, 0:2] = T.Broadcast(T.float32("inf"), 2)
                B[vi, vj] += twice(S[0]) if vj > 0 else T.exp(A[vi, vj], dtype="float32")
        for t in range(0, m, 2):
            total, C[1] = total + t, total
        with T.launch_thread("threadIdx.x", 4) as tx:
            T.attr(tx, "key", 1)
            assert tx < 4, "message"
            Module.helper(C.access_ptr("w"), 1)
        while total > 0:
            total //= 2
        return total
    @T.prim_func(private=True)
    def helper(p: T.handle("int32"), x: T.int64):
        D = T.decl_buffer((2,), "int32", data=p)
        D[0] = T.cast(x, "int32")
"""
TOKEN = re.compile(r'"[^"\n]*"|\w+(?:\.\w+)*|\s+|.')
ATOMS = [f"T.{name}" for name in dir(T)] + [
    "None", "True", "0", "-1", "2**63", "1e999", "1j", "()", "[]", "{}", "...", '""', '"x"', "T",
    "T.int32()", "T.handle()", "T.uint64", "T.float32x4", "T.void", "lambda: 0", "range(2)",
]  # fmt: skip


def mutated(text, rng):
    for _ in range(rng.choice([1, 1, 1, 2, 4])):
        parts = text.splitlines(keepends=True) if rng.random() < 0.25 else TOKEN.findall(text)
        here, there = rng.randrange(len(parts)), rng.randrange(len(parts))
        words = [at for at, part in enumerate(parts) if re.match(r'[\w"]', part)]
        choice = rng.random()
        if choice < 0.7 and words and "\n" not in parts[words[0]]:  # mostly keeps the syntax
            replacement = rng.choice(ATOMS) if choice < 0.35 else parts[rng.choice(words)]
            parts[rng.choice(words)] = replacement
        elif choice < 0.8:
            del parts[here]
        elif choice < 0.9:
            parts.insert(here, parts[there])
        else:
            parts[here], parts[there] = parts[there], parts[here]
        text = "".join(parts)
    return text


def test_a_mutated_script_gives_a_result_or_a_clear_error():
    originals = [generate(seed, size=1).func.script() for seed in range(20)] + [HANDWRITTEN] * 20
    from_source(HANDWRITTEN)
    results = 0
    for seed in range(EXAMPLES):
        rng = Random(seed)
        text = mutated(rng.choice(originals), rng)
        try:
            with warnings.catch_warnings():
                warnings.simplefilter("ignore")
                program = from_source(text)
        except TensorIRError as error:
            assert not isinstance(error, InternalError), text
            assert re.match(r"<script>(:\d+:\d+: .+(\n.*)+\^| has no)", str(error)), text
        else:
            assert_round_trips(program, well_formed=False)  # an attribute may hold a free variable
            results += 1
    assert results > EXAMPLES // 30
