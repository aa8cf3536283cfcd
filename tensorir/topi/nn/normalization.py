"""Normalisation layers. A `gamma` or `beta` of None is left out."""

from __future__ import annotations

from collections.abc import Callable, Sequence

from tensorir import te
from tensorir._core.ir.nodes import Expr
from tensorir.te import Tensor
from tensorir.topi.precision import float_type, working_type
from tensorir.topi.reduction import Reduction
from tensorir.topi.shapes import (
    Axes,
    Checks,
    axis_number,
    axis_numbers,
    rank_of,
    replaced,
    shape_of,
    simplified,
)
from tensorir.topi.transform import reshape

__all__ = ["batch_norm", "group_norm", "instance_norm", "layer_norm", "rms_norm"]


def _inverse_deviation(variance: Tensor, epsilon: float, name: str) -> Tensor:
    dtype = working_type(variance.dtype)
    return te.compute(
        variance.shape, lambda *i: te.rsqrt(variance(*i).astype(dtype) + epsilon), f"{name}_rstd"
    )


def _standardized(
    data: Tensor, over: Reduction, mean: Tensor, variance: Tensor, epsilon: float, name: str
) -> Callable[..., Expr]:
    scale = _inverse_deviation(variance, epsilon, name)
    dtype = working_type(data.dtype)
    return lambda *i: (data(*i).astype(dtype) - over.read(mean, i)) * over.read(scale, i)


def _affine(
    data: Tensor,
    value: Callable[..., Expr],
    gamma: Tensor | None,
    beta: Tensor | None,
    axes: Sequence[int],
    checks: Checks,
) -> Tensor:
    """`value * gamma + beta`, where the two parameters lie along `axes` of `data`."""
    extents = [shape_of(data)[axis] for axis in axes]
    for parameter in (gamma, beta):
        if parameter is not None:
            checks.same_shape(
                shape_of(parameter), extents, f"{parameter.name}'s axes and the data's"
            )

    def element(*i: Expr) -> Expr:
        result, at = value(*i), [i[axis] for axis in axes]
        result = result if gamma is None else result * gamma(*at)
        result = result if beta is None else result + beta(*at)
        return result.astype(float_type(data.dtype))

    return te.compute(data.shape, element, f"T_{checks.user}", requires=checks)


def _normalized(data: Tensor, axis: Axes, epsilon: float, user: str) -> Callable[..., Expr]:
    over = Reduction(data, axis, user)
    return _standardized(data, over, *over.moments(data, f"T_{user}"), epsilon, f"T_{user}")


def layer_norm(
    data: Tensor, gamma: Tensor | None, beta: Tensor | None, axis: Axes, epsilon: float = 1e-5
) -> Tensor:
    """Standardises over `axis`, along which `gamma` and `beta` lie."""
    axes = axis_numbers(axis, rank_of(data), "layer_norm")
    value = _normalized(data, axes, epsilon, "layer_norm")
    return _affine(data, value, gamma, beta, axes, Checks("layer_norm"))


def rms_norm(data: Tensor, weight: Tensor | None, axis: Axes, epsilon: float = 1e-5) -> Tensor:
    """Divides by the root mean square over `axis`, along which `weight` lies."""
    axes = axis_numbers(axis, rank_of(data), "rms_norm")
    over, dtype = Reduction(data, axes, "rms_norm"), working_type(data.dtype)
    square = over.average(lambda *i: data(*i).astype(dtype) ** 2, "T_rms_norm_square")
    scale = _inverse_deviation(square, epsilon, "T_rms_norm")

    def value(*i: Expr) -> Expr:
        return data(*i).astype(dtype) * over.read(scale, i)

    return _affine(data, value, weight, None, axes, Checks("rms_norm"))


def instance_norm(
    data: Tensor,
    gamma: Tensor | None,
    beta: Tensor | None,
    channel_axis: int,
    axis: Axes,
    epsilon: float = 1e-5,
) -> Tensor:
    """Standardises over `axis`. `gamma` and `beta` lie along `channel_axis`."""
    channel = axis_number(channel_axis, rank_of(data), "instance_norm")
    value = _normalized(data, axis, epsilon, "instance_norm")
    return _affine(data, value, gamma, beta, [channel], Checks("instance_norm"))


def group_norm(
    data: Tensor,
    gamma: Tensor | None,
    beta: Tensor | None,
    num_groups: int,
    channel_axis: int,
    axes: Axes,
    epsilon: float = 1e-5,
) -> Tensor:
    """Standardises over `axes` and each of `num_groups` runs of channels."""
    shape = shape_of(data)
    channel = axis_number(channel_axis, len(shape), "group_norm")
    spatial = axis_numbers(axes, len(shape), "group_norm")
    checks = Checks("group_norm")
    checks.require(channel not in spatial, "axes cannot include the channel axis")
    checks.require(num_groups > 0, "the number of groups must be positive")
    divides = shape[channel] % num_groups == 0
    checks.require(divides, "{} channels do not make {} groups", shape[channel], num_groups)
    size = simplified(shape[channel] // num_groups)

    grouped = reshape(data, replaced(shape, channel, num_groups, size))
    within = [channel + 1, *[axis + (axis > channel) for axis in spatial]]
    over = Reduction(grouped, within, "group_norm")
    mean, variance = over.moments(grouped, "T_group_norm")
    scale = _inverse_deviation(variance, epsilon, "T_group_norm")

    def value(*i: Expr) -> Expr:
        group = replaced(i, channel, i[channel] // (1 if size == 0 else size), 0)
        return (data(*i).astype(mean.dtype) - over.read(mean, group)) * over.read(scale, group)

    return _affine(data, value, gamma, beta, [channel], checks)


def batch_norm(
    data: Tensor,
    gamma: Tensor | None,
    beta: Tensor | None,
    moving_mean: Tensor,
    moving_var: Tensor,
    axis: int = 1,
    epsilon: float = 1e-5,
    center: bool = True,
    scale: bool = True,
    training: bool = False,
    momentum: float = 0.1,
) -> list[Tensor]:
    """The result, and the moving mean and variance after this batch.

    In `training` the batch's own statistics are used, and the moving ones go `momentum` of the way
    towards them.
    """
    channel = axis_number(axis, rank_of(data), "batch_norm")
    over = Reduction(data, replaced(range(data.ndim), channel), "batch_norm")
    checks = Checks("batch_norm")
    moving = (moving_mean, moving_var)
    for statistic in moving:
        checks.same_shape(
            shape_of(statistic), over.shape, f"{statistic.name}'s axes and the data's"
        )
    used = over.moments(data, "T_batch_norm") if training else moving
    value = _standardized(data, over, *used, epsilon, "T_batch_norm")
    gamma, beta = gamma if scale else None, beta if center else None

    def updated(old: Tensor, new: Tensor) -> Tensor:
        def element(c: Expr) -> Expr:
            blend = old(c).astype(new.dtype) * (1 - momentum) + new(c) * momentum
            return blend.astype(old.dtype) if training else old(c)

        return te.compute(old.shape, element, f"{old.name}_next", requires=checks)

    return [_affine(data, value, gamma, beta, [channel], checks), *map(updated, moving, used)]
