"""Image pipelines. Each is written once, as stencils, for every kind of library."""

import functools
import operator

from bench.kernels import loops
from bench.kernels.table import FUSED, extents, kernel, one

# A pipeline gets `stage(formula, height, width, *sources)`. That makes an image from a window of
# that size on each source: the formula gets, for each, a function from (dy, dx) to the pixel.


def te_stage(c, formula, height, width, *sources):
    rows, columns = extents(sources[0])
    return c.te.compute(
        (rows - height + 1, columns - width + 1),
        lambda y, x: formula(*[lambda dy, dx, s=s: s[y + dy, x + dx] for s in sources]),
    )


def array_stage(xp, formula, height, width, *sources):
    rows, columns = sources[0].shape[0] - height + 1, sources[0].shape[1] - width + 1
    return formula(*[lambda dy, dx, s=s: s[dy : dy + rows, dx : dx + columns] for s in sources])


def halide_stage(hl, formula, height, width, *sources):
    x, y, image = hl.Var("x"), hl.Var("y"), hl.Func()
    image[x, y] = formula(*[lambda dy, dx, s=s: s[x + dx, y + dy] for s in sources])
    return image


def pipeline(name, define, sizes, **options):
    def using(stage):
        return lambda library, image: define(functools.partial(stage, library), image)

    ways = {"te": using(te_stage), "array": using(array_stage), "halide": using(halide_stage)}
    kernel(name, one, sizes, goals=FUSED, **ways | options)


def total(terms):
    return functools.reduce(operator.add, terms)


def blur(stage, image):
    across = stage(lambda p: p(0, 0) + p(0, 1) + p(0, 2), 1, 3, image)
    return stage(lambda p: (p(0, 0) + p(1, 0) + p(2, 0)) * (1 / 9), 3, 1, across)


def blur_in_place(xp, x):
    across = x[:, :-2] + x[:, 1:-1]
    across += x[:, 2:]
    result = across[:-2] + across[1:-1]
    result += across[2:]
    result *= 1 / 9
    return result


def unsharp(stage, image):
    taps = list(enumerate([0.0625, 0.25, 0.375, 0.25, 0.0625]))
    across = stage(lambda p: total(p(0, d) * weight for d, weight in taps), 1, 5, image)
    return stage(
        lambda p, original: original(2, 2) * 2 - total(p(d, 0) * weight for d, weight in taps),
        5,
        1,
        across,
        image,
    )


def harris(stage, image):
    def sobel(p):
        return p(0, 2) - p(0, 0) + (p(1, 2) - p(1, 0)) * 2 + p(2, 2) - p(2, 0)

    def windowed_product(a, b):
        product = stage(lambda p, q: p(0, 0) * q(0, 0), 1, 1, a, b)
        return stage(lambda p: total(p(i // 3, i % 3) for i in range(9)), 3, 3, product)

    def response(*windows):
        xx, yy, xy = (p(0, 0) for p in windows)
        return xx * yy - xy * xy - (xx + yy) * (xx + yy) * 0.04

    gx = stage(sobel, 3, 3, image)
    gy = stage(lambda p: sobel(lambda dy, dx: p(dx, dy)), 3, 3, image)
    moments = [windowed_product(*pair) for pair in ((gx, gx), (gy, gy), (gx, gy))]
    return stage(response, 1, 1, *moments)


pipeline(
    "blur",
    blur,
    [(2048, 2048), (2039, 2053)],
    drawn=(2000, 2000),
    numpy=blur_in_place,
    torch=blur_in_place,
    numba=loops.blur,
)
pipeline("unsharp", unsharp, [(1536, 2048), (1531, 2053)])
pipeline("harris", harris, [(1024, 2048), (1021, 2053)])
