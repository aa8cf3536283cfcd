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
