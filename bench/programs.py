"""The programs that compiler benchmarks work on. `c` is an entry of compilers.COMPILERS."""


def conv_relu(c):
    x, weight = c.te.placeholder((1, 64, 56, 56)), c.te.placeholder((64, 64, 3, 3))
    y = c.topi.nn.relu(c.topi.nn.conv2d_nchw(x, weight, 1, 1, 1))
    return c.te.create_prim_func([x, weight, y])


def softmax(c):
    x = c.te.placeholder((512, 1024))
    return c.te.create_prim_func([x, c.topi.nn.softmax(x)])


def add(c, shape=(1024, 1024)):
    a, b = c.te.placeholder(shape), c.te.placeholder(shape)
    return c.te.create_prim_func([a, b, c.topi.add(a, b)])


def reshape_chain(c):
    y = x = c.te.placeholder((24, 40, 64))
    for shape in [(40, 24, 64), (64, 60, 16), (48, 20, 64)] * 6:
        y = c.topi.transpose(c.topi.reshape(y, shape), (1, 0, 2))
    return c.te.create_prim_func([x, y])


def matmul(c, size=1024):
    a, b = c.te.placeholder((size, size)), c.te.placeholder((size, size))
    k = c.te.reduce_axis((0, size), "k")
    product = c.te.compute((size, size), lambda i, j: c.te.sum(a[i, k] * b[k, j], k), name="C")
    return c.te.create_prim_func([a, b, product])


def tile_by_hand(c, func):
    """Eleven primitives."""
    schedule = c.Schedule(func)
    block = c.get_block(schedule, "C")
    i, j, k = schedule.get_loops(block)
    accumulator = schedule.cache_write(block, 0, "global")
    i_outer, i_inner = schedule.split(i, [None, 4])
    j_outer, j_inner = schedule.split(j, [None, 64])
    k_outer, k_inner = schedule.split(k, [None, 4])
    schedule.reorder(i_outer, j_outer, k_outer, k_inner, i_inner, j_inner)
    schedule.reverse_compute_at(accumulator, j_outer)
    tiles = schedule.fuse(i_outer, j_outer)
    schedule.parallel(tiles)
    schedule.unroll(i_inner)
    schedule.vectorize(j_inner)
    schedule.decompose_reduction(block, k_outer)
    return schedule.mod["main"]


def five(c):
    return [define(c) for define in (conv_relu, softmax, add, reshape_chain, matmul)]


def six(c):
    return [*five(c), tile_by_hand(c, matmul(c))]


# ---- Programs of any size


def stencil_chain(c, stages=100):
    def stage(y):
        return c.te.compute(y.shape, lambda i, j: y[i, j] + y[511 - i, j])

    y = x = c.te.placeholder((512, 8))
    for _ in range(stages):
        y = stage(y)
    return c.te.create_prim_func([x, y])


def network(c, layers):
    """Real operators, one after another."""
    weight, bias = c.te.placeholder((16, 16, 3, 3)), c.te.placeholder((1, 16, 1, 1))
    kinds = [
        c.topi.nn.relu,
        lambda y: c.topi.add(y, bias),
        lambda y: c.topi.nn.conv2d_nchw(y, weight, 1, 1, 1),
        c.topi.nn.softmax,
        lambda y: c.topi.transpose(y, (0, 1, 3, 2)),
    ]
    y = x = c.te.placeholder((1, 16, 28, 28))
    for layer in range(layers):
        y = kinds[layer % len(kinds)](y)
    return c.te.create_prim_func([x, weight, bias, y])


def deep_nest(c, depth):
    """One nest, with a statement at each level."""
    a, b = (c.tir.decl_buffer((depth, 64), "float32", name) for name in "AB")
    loops = [c.Var(f"i{level}", "int32") for level in range(depth)]
    body = None
    for level in reversed(range(depth)):
        outer, i = loops[max(level - 1, 0)], loops[level]
        value = a[level, outer * 4 + i] * a[level, (outer + i) % 4] + b[level, i]
        store = c.tir.BufferStore(b, value, [level, i])
        body = store if body is None else c.tir.SeqStmt([store, body])
        body = c.tir.For(i, 0, 4, c.tir.ForKind.SERIAL, body)
    return c.tir.PrimFunc([a, b], body).with_attr("global_symbol", "main")


def unrolled_tile(c, steps):
    """A matmul's tile of vectors, with about this many multiply-adds written out."""
    rows = min(steps, 8)
    depth = steps // rows
    shapes = {"A": (rows, depth), "B": (depth, 16), "C": (rows, 16)}
    a, b, out = (c.tir.decl_buffer(shape, "float32", name) for name, shape in shapes.items())
    i, j, k = (c.Var(name, "int32") for name in "ijk")
    body = c.tir.BufferStore(out, out[i, j] + a[i, k] * b[k, j], [i, j])
    body = c.tir.For(j, 0, 16, c.tir.ForKind.VECTORIZED, body)
    body = c.tir.For(i, 0, rows, c.tir.ForKind.UNROLLED, body)
    body = c.tir.For(k, 0, depth, c.tir.ForKind.UNROLLED, body)
    return c.tir.PrimFunc([a, b, out], body).with_attr("global_symbol", "main")
