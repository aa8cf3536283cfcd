"""Resampling, with a stage for each spatial axis."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from fractions import Fraction
from typing import TYPE_CHECKING, NamedTuple

from tensorir import te
from tensorir._core.errors import IRValueError
from tensorir._core.ir.dtype import DataType, as_dtype
from tensorir._core.ir.nodes import Expr
from tensorir._core.ir.operators import cast, where
from tensorir.te import Tensor
from tensorir.topi.math import round as rounded
from tensorir.topi.nn.windows import Layout
from tensorir.topi.precision import converted, working_type
from tensorir.topi.shapes import (
    Checks,
    Size,
    as_list,
    exact,
    greatest,
    replaced,
    shape_of,
    simplified,
)

if TYPE_CHECKING:
    from tensorir._core.ir.dtype import DTypeLike

__all__ = ["resize1d", "resize2d", "resize3d"]


class _Coordinate(NamedTuple):
    """Output position `i` lies at `(i * slope + offset) / divisor` in the input.

    It is kept as a ratio of integers, so that no rounding picks the wrong pixel.
    """

    slope: Size
    offset: Size
    divisor: Size

    def numerator(self, index: Expr) -> Expr:
        return index * self.slope + self.offset


def _coordinate(mode: str, old: Size, new: Size, region: tuple[float, float]) -> _Coordinate:
    gaps, spreads = greatest(new - 1, 1), simplified(where(new > 1, 1, 0))
    if mode == "half_pixel":
        return _Coordinate(2 * old, old - new, 2 * new)
    if mode == "pytorch_half_pixel":
        return _Coordinate(2 * old, (old - new) * spreads, 2 * new)
    if mode == "tf_half_pixel_for_nn":
        return _Coordinate(2 * old, old, 2 * new)
    if mode == "asymmetric":
        return _Coordinate(old, 0, new)
    if mode == "align_corners":
        return _Coordinate(old - 1, 0, gaps)
    if mode == "tf_crop_and_resize":
        begin, end = (Fraction(float(edge)).limit_denominator(10_000) for edge in region)
        unit = 2 * begin.denominator * end.denominator
        first = int((begin + end) / 2 * unit) - int((end - begin) / 2 * unit) * spreads
        return _Coordinate(
            (old - 1) * int((end - begin) * unit), (old - 1) * first * gaps, unit * gaps
        )
    raise IRValueError(f"resize: there is no coordinate_transformation_mode {mode!r}")


def _round_up(n: Expr, d: Size) -> Expr:
    return (n * 2 + d) // (d * 2)


def _round_down(n: Expr, d: Size) -> Expr:
    return te.ceildiv(n * 2 - d, d * 2)


def _round_to_even(n: Expr, d: Size) -> Expr:
    return where(_round_up(n, d) % 2 == 0, _round_up(n, d), _round_down(n, d))


# The pixel that stands for the position n / d.
_ROUNDINGS: dict[str, Callable[[Expr, Size], Expr]] = {
    "floor": te.floordiv,
    "ceil": te.ceildiv,
    "round": _round_to_even,
    "round_prefer_ceil": _round_up,
    "round_prefer_floor": _round_down,
}


def _cubic_weights(t: Expr, alpha: float) -> list[Expr]:
    """Keys' kernel, for the pixels at -1, 0, 1 and 2 from the floor."""

    def near(x: Expr) -> Expr:
        return ((alpha + 2) * x - (alpha + 3)) * x * x + 1

    def far(x: Expr) -> Expr:
        return (((x - 5) * x + 8) * x - 4) * alpha

    return [far(t + 1), near(t), near(1 - t), far(2 - t)]


class _Sampling(NamedTuple):
    method: str
    rounding: str
    alpha: float
    excludes_outside: bool
    dtype: DataType

    def sample(self, read: Callable[[Expr], Expr], extent: Size, at: Expr, divisor: Size) -> Expr:
        """The value at `at / divisor` along an axis that `read` reads."""

        def pixel(position: Expr) -> Expr:
            return read(te.max(te.min(position, extent - 1), 0))

        if self.method == "nearest_neighbor":
            return pixel(_ROUNDINGS[self.rounding](at, divisor))
        t = exact(at % divisor).astype(self.dtype) / exact(divisor).astype(self.dtype)
        is_linear = self.method == "linear"
        weights = [1 - t, t] if is_linear else _cubic_weights(t, self.alpha)
        positions = [at // divisor + step for step in (range(2) if is_linear else range(-1, 3))]
        if self.excludes_outside and not is_linear:
            inside = [(position >= 0) & (position < extent) for position in positions]
            weights = [where(*pair, 0) for pair in zip(inside, weights, strict=True)]
            weights = [weight / te.sum(*weights) for weight in weights]
        pairs = zip(positions, weights, strict=True)
        return te.sum(*[pixel(position).astype(self.dtype) * weight for position, weight in pairs])


def _resize_axis(
    data: Tensor, axis: int, size: Size, source: _Coordinate, how: _Sampling, checks: Checks
) -> Tensor:
    def element(*i: Expr) -> Expr:
        def read(position: Expr) -> Expr:
            return data(*replaced(i, axis, position))

        return how.sample(read, data.shape[axis], source.numerator(i[axis]), source.divisor)

    return te.compute(replaced(data.shape, axis, size), element, "resize", requires=checks)


def _resizer(default_layout: str) -> Callable[..., Tensor]:
    count = len(default_layout) - 2

    def resize(
        data: Tensor,
        roi: Sequence[float] | None,
        size: Sequence[Size],
        layout: str = default_layout,
        method: str = "linear",
        coordinate_transformation_mode: str = "half_pixel",
        rounding_method: str = "",
        bicubic_alpha: float = -0.75,
        bicubic_exclude: int = 0,
        extrapolation_value: float = 0.0,
        out_dtype: DTypeLike | None = None,
    ) -> Tensor:
        """Resamples the spatial axes to `size`, by "nearest_neighbor", "linear" or "cubic".

        The modes are those of ONNX's Resize. `roi`, all the starts and then all the ends, is for
        "tf_crop_and_resize", which gives `extrapolation_value` outside the input. Integer
        results are rounded.
        """
        checks = Checks(f"resize{count}d")
        axes = Layout.of(data, layout, checks.user).spatial
        sizes = [simplified(extent) for extent in as_list(size)]
        mode = coordinate_transformation_mode
        crops = mode == "tf_crop_and_resize"
        rounding = rounding_method or ("round" if mode == "align_corners" else "floor")
        methods = ("nearest_neighbor", "linear", "cubic")
        checks.require(len(axes) == len(sizes) == count, "needs {} spatial axes and sizes", count)
        checks.require(method in methods, "the method {!r} is not one of {}", method, methods)
        checks.require(rounding in _ROUNDINGS, "rounding_method is one of {}", [*_ROUNDINGS])
        edges = list(roi or ()) if crops else [0.0] * count + [1.0] * count
        checks.require(len(edges) == 2 * count, "roi needs {} starts and ends", count)
        extents = [shape_of(data)[axis] for axis in axes]
        for extent in (*extents, *sizes):
            checks.require(extent > 0, "a spatial axis cannot be empty")

        dtype = as_dtype(out_dtype or data.dtype)
        how = _Sampling(
            method, rounding, bicubic_alpha, bool(bicubic_exclude), working_type(data.dtype)
        )
        regions = zip(edges[:count], edges[count:], strict=True)
        sources = list(map(_coordinate, [mode] * count, extents, sizes, regions))
        result = data
        for axis, extent, source in reversed(list(zip(axes, sizes, sources, strict=True))):
            result = _resize_axis(result, axis, extent, source, how, checks)
        if result.dtype.is_float and not dtype.is_float:
            result = rounded(result)  # truncation would turn a flat 255 into 254 here and there
        if not crops:
            return converted(result, dtype)

        def cropped(*i: Expr) -> Expr:
            inside = []
            for axis, extent, source in zip(axes, extents, sources, strict=True):
                at = source.numerator(i[axis])
                inside += [at >= 0, at <= (extent - 1) * source.divisor]
            return where(
                te.all(*inside), result(*i).astype(dtype), cast(dtype, extrapolation_value)
            )

        return te.compute(result.shape, cropped, "resize_crop")

    return resize


resize1d, resize2d, resize3d = map(_resizer, ["NCW", "NCHW", "NCDHW"])
