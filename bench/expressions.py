"""Random expressions of the kinds that loop transformations leave behind.

`c` is an entry of compilers.COMPILERS. A seed gives the same expression in each compiler.
"""

import random
from dataclasses import dataclass

FACTORS = (2, 3, 4, 4, 5, 6, 7, 8, 8, 12, 16, 16, 32, 64)
KINDS = ("split and fuse", "tail predicates", "min and max", "linear conditions", "logic")


@dataclass
class Problem:
    kind: str
    ranges: dict  # the extent of each variable that counts from zero, outermost first
    sizes: list  # variables that are at least 1
    free: list
    expr: object


class Maker:
    def __init__(self, c, seed):
        self.c, self.random = c, random.Random(seed)
        self.ranges, self.sizes, self.free = {}, [], []

    def factor(self):
        return self.random.choice(FACTORS)

    def size(self):
        self.sizes.append(self.c.Var(f"n{len(self.sizes)}", "int32"))
        return self.sizes[-1]

    def extent(self, symbolic=0.2):
        return self.size() if self.random.random() < symbolic else self.factor()

    def loop(self, extent):
        var = self.c.Var(f"i{len(self.ranges)}", "int32")
        self.ranges[var] = extent
        return var

    def nest(self, count):
        extents = [self.extent() for _ in range(count)]
        return [(self.loop(extent), extent) for extent in extents]

    def unknown(self):
        if len(self.free) < 2 or (len(self.free) < 4 and self.random.random() < 0.3):
            is_loop = self.random.random() < 0.6
            var = self.loop(self.factor()) if is_loop else self.c.Var(f"x{len(self.free)}", "int32")
            self.free.append(var)
        return self.random.choice(self.free)

    def linear(self):
        total = self.unknown() * self.random.choice((1, 1, 1, 2, 3, 4, 8))
        for _ in range(self.random.randint(0, 2)):
            term = self.unknown() * self.random.choice((1, 1, 1, 2, 4, 16))
            total = total - term if self.random.random() < 0.3 else total + term
        return total + self.random.choice((0, 0, 0, 1, -1, 2, 4, -3, 7, 16))

    def compare(self, a, b):
        tir = self.c.tir
        kind = self.random.choice((tir.LT, tir.LT, tir.LE, tir.GT, tir.GE, tir.EQ, tir.NE))
        return kind(a, b + a * 0 if isinstance(b, int) else b)

    # ---- The kinds

    def split_and_fuse(self):
        """Axes that are fused, split and reordered a few times; then one of them, or an address."""
        axes = self.nest(self.random.randint(1, 4))
        for _ in range(self.random.randint(1, 5)):
            place, step = self.random.randrange(len(axes)), self.random.random()
            index, extent = axes[place]
            if step < 0.4 and place + 1 < len(axes):
                inner, width = axes[place + 1]
                axes[place : place + 2] = [(index * width + inner, extent * width)]
            elif step < 0.85:
                by = self.random.choice([*self.sizes, self.factor(), self.factor()])
                axes[place : place + 1] = [(index // by, (extent + by - 1) // by), (index % by, by)]
            else:
                self.random.shuffle(axes)
        if self.random.random() < 0.3:
            return self.random.choice(axes)[0]
        address = axes[0][0]
        for index, extent in axes[1:]:
            address = address * extent + index
        return address

    def tail_predicates(self):
        length = self.size() if self.random.random() < 0.4 else self.factor() * self.factor()
        length = length + self.random.choice((0, 0, 1, 3))
        tile = self.factor()
        tiles = (length + tile - 1) // tile if self.random.random() < 0.6 else length // tile + 1
        if self.random.random() < 0.3 and (not isinstance(length, int) or length >= tile):
            tiles = length // tile
        if self.random.random() < 0.3:
            others = self.factor()
            outer = self.loop(tiles * others) // others
        else:
            outer = self.loop(tiles)
        index = outer * tile
        if self.random.random() < 0.3:
            width = self.random.choice((2, 4))
            index = index + self.loop((tile + width - 1) // width) * width + self.loop(width)
        elif self.random.random() < 0.8:
            index = index + self.loop(tile)
        padding = self.random.choice((0, 0, 0, 1, 2))
        within = index - padding < length
        return self.c.tir.And(padding <= index, within) if self.random.random() < 0.4 else within

    def min_and_max(self):
        tir, roll = self.c.tir, self.random.random()
        if roll < 0.4:  # the extent of a clipped window
            length, tile = self.extent(0.5) * self.random.choice((1, 8)), self.factor()
            start = self.loop((length + tile - 1) // tile) * tile - self.random.choice((0, 0, 1))
            stop = tir.min(start + tile + self.random.choice((0, 0, 2)), length)
            extent = stop - (tir.max(start, 0) if self.random.random() < 0.5 else start)
            return extent if roll < 0.25 else self.compare(extent, self.random.choice((0, tile)))
        shared = self.linear()

        def bound(depth):
            if depth == 0:
                return self.random.choice((shared, shared + self.factor(), self.linear()))
            other = self.factor() if self.random.random() < 0.3 else bound(depth - 1)
            return self.random.choice((tir.min, tir.max))(bound(depth - 1), other)

        expr = bound(self.random.randint(1, 2))
        if roll < 0.6:
            return self.compare(expr, bound(self.random.randint(0, 1)))
        return expr - bound(0) if roll < 0.75 else expr

    def linear_conditions(self):
        left, roll = self.linear(), self.random.random()
        if roll < 0.3:
            by = self.factor()
            left = left // by if roll < 0.15 else left % by
        right = self.random.choice((self.linear(), left + self.linear(), self.factor(), 0))
        return self.compare(left, right)

    def logic(self):
        tir, subjects = self.c.tir, [self.unknown(), self.unknown(), self.linear()]

        def formula(depth):
            if depth == 0:
                other = self.random.choice((*subjects, self.factor(), self.factor(), 0))
                return self.compare(self.random.choice(subjects), other)
            joined = self.random.choice((tir.And, tir.Or))(
                formula(depth - 1), formula(self.random.randrange(depth))
            )
            return tir.Not(joined) if self.random.random() < 0.15 else joined

        return formula(self.random.randint(1, 2))


def problem(c, seed):
    maker, kind = Maker(c, seed), KINDS[seed % len(KINDS)]
    expr = getattr(maker, kind.replace(" ", "_"))()
    free = [var for var in maker.free if var not in maker.ranges]
    return Problem(kind, maker.ranges, maker.sizes, free, expr)
