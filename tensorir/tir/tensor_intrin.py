"""Dot-product instructions, for `Schedule.tensorize`. Importing this module registers them.

Each does `C[i] += A[k] * B[i, k]`, with the products widened to C's type. The names say how many
values of i and k there are. A kernel that uses one needs a CPU that has the instruction.
"""

from collections.abc import Callable

from tensorir._core.ir.buffers import decl_buffer
from tensorir._core.ir.nodes import (
    Broadcast,
    Buffer,
    BufferStore,
    Call,
    Expr,
    For,
    ForKind,
    PrimFunc,
    Ramp,
    Shuffle,
    Var,
)
from tensorir.tir.op import call_llvm_pure_intrin
from tensorir.tir.schedule.intrinsic import TensorIntrin

VNNI_DOT_16x4_INTRIN = "dot_16x4_vnni"  # uint8 by int8; avx512vnni
AVX_VNNI_DOT_8x4_INTRIN = "dot_8x4_vnni"  # uint8 by int8; avxvnni
AVX512_BF16_DOT_16x2_INTRIN = "dot_16x2_bf16"  # avx512bf16, which takes subnormals for zero
ARM_DOT_4x4_i8_SDOT_INTRIN = "dot_4x4_i8i8s32_sdot"  # dotprod
ARM_DOT_4x4_u8_UDOT_INTRIN = "dot_4x4_u8u8u32_udot"  # dotprod


def _buffers(lanes: int, depth: int, dtypes: tuple[str, str, str]) -> list[Buffer]:
    shapes = [(depth,), (lanes, depth), (lanes,)]
    return [
        decl_buffer(shape, dtype, name, offset_factor=1)
        for shape, dtype, name in zip(shapes, dtypes, "ABC", strict=True)
    ]


def _description(lanes: int, depth: int, dtypes: tuple[str, str, str]) -> PrimFunc:
    a, b, c = _buffers(lanes, depth, dtypes)
    i, k = Var("i", "int32"), Var("k", "int32")
    step = BufferStore(c, c[i] + a[k].astype(c.dtype) * b[i, k].astype(c.dtype), [i])
    inner = For(k, 0, depth, ForKind.SERIAL, step)
    return PrimFunc([a, b, c], For(i, 0, lanes, ForKind.SERIAL, inner))


def _as_words(vector: Expr) -> Expr:
    lanes = vector.dtype.lanes * vector.dtype.bits // 32
    return Call(f"int32x{lanes}" if lanes > 1 else "int32", "reinterpret", [vector])


def _register(
    name: str,
    instruction: str,
    lanes: int,
    dtypes: tuple[str, str, str],
    operand: Callable[[Expr], Expr] = lambda words: words,
) -> None:
    """Each lane of the instruction takes one 32-bit word of A and one of B."""
    depth = 2 if dtypes[0] == "bfloat16" else 4
    a, b, c = _buffers(lanes, depth, dtypes)
    word, every = Ramp(0, 1, depth), Ramp(0, 1, lanes)
    # Row by row, so that B may have any strides. LLVM joins the loads of rows that are adjacent.
    rows = Shuffle([_as_words(b[row, word]) for row in range(lanes)], list(range(lanes)))
    operands = operand(Broadcast(_as_words(a[word]), lanes)), operand(rows)
    total = call_llvm_pure_intrin(c[every].dtype, instruction, c[every], *operands)
    implementation = PrimFunc([a, b, c], BufferStore(c, total, [every]))
    TensorIntrin.register(name, _description(lanes, depth, dtypes), implementation, override=True)


def _as_bytes(words: Expr) -> Expr:
    return Call(f"int8x{4 * words.dtype.lanes}", "reinterpret", [words])


_U8_I8 = ("uint8", "int8", "int32")
_register(VNNI_DOT_16x4_INTRIN, "llvm.x86.avx512.vpdpbusd.512", 16, _U8_I8, _as_bytes)
_register(AVX_VNNI_DOT_8x4_INTRIN, "llvm.x86.avx512.vpdpbusd.256", 8, _U8_I8, _as_bytes)
_register(
    AVX512_BF16_DOT_16x2_INTRIN,
    "llvm.x86.avx512bf16.dpbf16ps.512",
    16,
    ("bfloat16", "bfloat16", "float32"),
)
_register(
    ARM_DOT_4x4_i8_SDOT_INTRIN,
    "llvm.aarch64.neon.sdot.v4i32.v16i8",
    4,
    ("int8", "int8", "int32"),
    _as_bytes,
)
_register(
    ARM_DOT_4x4_u8_UDOT_INTRIN,
    "llvm.aarch64.neon.udot.v4i32.v16i8",
    4,
    ("uint8", "uint8", "uint32"),
    _as_bytes,
)
