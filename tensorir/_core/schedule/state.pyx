"""The function under a schedule, as an ordered set of immutable top-level nests.

A primitive builds new nests for the one or two that it changes and commits them last, so a refusal
leaves nothing to undo, and its cost does not grow with the rest of the function. A block is known
by its name and a loop by its variable, both unique, so handles need no forwarding.

The inside of a block is a State too, made on demand, whose temporaries are that block's.
"""

from tensorir._core.ir.build cimport TRUE, is_nothing, sequence, statements
from tensorir._core.ir.nodes cimport *
from tensorir._core.ir.traverse cimport Mutator, uses
from tensorir._core.passes.rename cimport with_distinct_definitions
from tensorir._core.schedule.domain cimport bind_loop, folds_in_order, runs_once_everywhere
from tensorir._core.schedule.nest cimport nest_of, refuse, site_in


cdef class Namer(Mutator):
    """Gives blocks that share a name distinct ones."""

    cdef State state

    cdef bint skips(self, Node node) noexcept:
        return not contains(node, BLOCK)

    cdef Stmt stmt(self, Stmt node):
        if node.tag == BLOCK:
            if (<Block>node).name_hint in self.state.names:
                self.state.ambiguous.add((<Block>node).name_hint)
                node = node.replace(name_hint=self.state.new_name((<Block>node).name_hint))
            self.state.names.add((<Block>node).name_hint)
        return <Stmt>self.children(node)


cdef bint is_root(Stmt stmt) except -1:
    return stmt.tag == BLOCK_REALIZE and stmt.predicate is TRUE and not (
        stmt.block.iter_vars or stmt.block.match_buffers or stmt.block.init is not None
    )


cpdef list as_nests(object new):
    """From a statement, a Nest or a list of those."""
    if type(new) is list:
        return new
    if isinstance(new, Nest):
        return [new] if (<Nest>new).stmt.tag != SEQ_STMT else as_nests((<Nest>new).stmt)
    return [nest_of(stmt) for stmt in statements(new) if not is_nothing(stmt)]


cdef class State:
    def __init__(self, PrimFunc func not None):
        self.cached = func
        if not is_root(func.body):
            func = func.with_body(BlockRealize([], True, Block([], None, None, "root", func.body)))
        cdef Block root = func.body.block
        cdef Namer namer = Namer.__new__(Namer)
        namer.state, self.frame = self, func
        self.names, self.ambiguous, self.regular, self.renamed = {root.name_hint}, set(), {}, {}
        cdef Stmt body = <Stmt>namer.visit(with_distinct_definitions(root.body))
        if body is not root.body:
            self.cached = None
        self.fill(body, root.alloc_buffers)
        self.first_sites = dict(self.homes)

    cdef int fill(self, Stmt body, object buffers) except -1:
        self.homes, self.ranks, self.users, self.writers = {}, {}, {}, {}
        self.temporaries = {buffer.data: buffer for buffer in buffers}
        for number, nest in enumerate(as_nests(body)):
            self.enrol(nest, (number,))
        return 0

    def copy(self):
        cdef State other = State.__new__(State)
        other.frame, other.cached, other.first_sites = self.frame, self.cached, self.first_sites
        other.ranks, other.temporaries = dict(self.ranks), dict(self.temporaries)
        other.names, other.ambiguous = set(self.names), self.ambiguous
        other.homes, other.regular = dict(self.homes), dict(self.regular)
        other.renamed = dict(self.renamed)
        other.users = {data: dict(nests) for data, nests in self.users.items()}
        other.writers = {data: dict(nests) for data, nests in self.writers.items()}
        return other

    # ---- Reading

    @property
    def nests(self):
        return sorted(self.ranks, key=self.ranks.get)

    @property
    def root_name(self):
        return self.frame.body.block.name_hint

    @property
    def root(self):
        return self.func.body if is_root(self.func.body) else self.frame.body

    @property
    def func(self):
        if self.cached is None:
            root = self.frame.body.block.replace(
                body=sequence([(<Nest>nest).stmt for nest in self.nests]),
                alloc_buffers=list(self.temporaries.values()),
            )
            self.cached = self.frame.with_body(self.frame.body.replace(block=root))
        return self.cached

    def children(self, parent, type kind):
        """The outermost keys of one kind, block names or loop variables, below a key."""
        is_top = type(parent) is str and parent == self.root_name
        above = () if is_top else self.site(parent).path
        between = For if kind is Var else BlockRealize
        return [
            key for nest in (self.nests if is_top else [self.homes[parent]])
            for key, path in (<Nest>nest).paths.items()
            if isinstance(key, kind) and len(path) > len(above) and path[:len(above)] == above
            and not any([isinstance(node, between) for node in path[len(above):-1]])
        ]

    def has(self, key):
        return key in self.homes

    cpdef Site site(self, object key):
        """`key` is a block's name or a loop's variable."""
        nest = self.homes.get(key)
        if nest is not None:
            return site_in(nest, key)
        if self.parent is not None:
            refuse("the blocks and loops must all be inside one block", self.parent.site(key))
        if isinstance(key, Var):
            refuse(f"the loop {key.name} is gone: an earlier primitive replaced or removed it")
        if key == self.root_name:
            refuse("this does not apply to the root block")
        refuse(f"the block {key} is gone: an earlier primitive removed it")

    cpdef list users_of(self, Var data):
        """The nests that touch the memory, in no particular order. For None, those with effects."""
        return list(self.users.get(data, ()))

    cpdef list writers_of(self, Var data):
        return list(self.writers.get(data, ()))

    cpdef tuple position(self, Nest nest):
        """Something that sorts nests into program order."""
        return self.ranks[nest]

    cpdef Prover prover_at(self, object loops):
        """One that knows the function's shapes and the ranges of these loops."""
        cdef Prover prover = Prover()
        cdef For loop
        prover.bind_shapes(self.frame.param_buffers)
        if self.parent is not None:
            block = self.scope.node.block
            if Block not in map(type, self.scope.path) and self.parent.is_regular(block.name_hint):
                for axis in block.iter_vars:
                    prover.bind(axis.var, axis.dom.min, axis.dom.extent)
        for loop in loops:
            bind_loop(prover, loop.loop_var, loop.min, loop.extent)
        return prover

    cpdef str new_name(self, str wanted):
        """A name that no block has ever had, so that an old handle cannot find a new block."""
        name, count = wanted, 0
        while name in self.names:
            count += 1
            name = f"{wanted}_{count}"
        return name

    cpdef bint is_regular(self, str name) except -1:
        """Whether the block has one value for each point of its domain, whenever it runs it.

        It has if its loops, as they first were, ran each point once. Primitives may run fewer
        points, or run some again, but never to another value.
        """
        if self.regular.get(name) is None:
            nest = None if name in self.regular else self.first_sites.get(name)
            path = site_in(nest or self.homes[name], name).path
            self.regular[name] = runs_once_everywhere(self.prover_at(()), path) and (
                folds_in_order(path)
            )
        return self.regular[name]

    # ---- The inside of a block

    cpdef State scope_of(self, object key):
        """The inside of the innermost block around a loop or a block."""
        cdef tuple path = self.site(key).path
        for depth in range(len(path) - 2, 0, -1):
            if (<Node>path[depth]).tag == BLOCK:
                return self.inside(path, depth)
        return self

    cpdef State owner_of(self, str name, Buffer buffer):
        """The inside of the block that allocates a buffer which the block `name` uses."""
        cdef tuple path = self.site(name).path
        for depth, node in enumerate(path):
            if (<Node>node).tag == BLOCK and buffer in node.alloc_buffers:
                return self.inside(path, depth)
        return self

    cdef State inside(self, tuple path, Py_ssize_t depth):
        cdef Block block = path[depth]
        cdef State inner = State.__new__(State)
        inner.parent, inner.scope = self, self.site(block.name_hint)
        inner.frame, inner.first_sites = self.frame, {}
        inner.names, inner.regular, inner.renamed = self.names, self.regular, self.renamed
        inner.is_init = path[depth + 1] is block.init
        body, rest = (block.init, block.body) if inner.is_init else (block.body, block.init)
        views = [match.source.buffer.data for match in block.match_buffers]
        if len(set(views)) < len(views) or any([uses(body, data) for data in views]):
            refuse(f"the block {block.name_hint} has two names for one memory", inner.scope)
        inner.fill(body, [b for b in block.alloc_buffers if rest is None or not uses(rest, b.data)])
        return inner

    cpdef dict as_outer_change(self, dict changes, object added, object removed):
        """What committing this inside a block comes to in the parent."""
        cdef Block block = self.scope.node.block
        body = sequence([new.stmt for old in self.nests for new in changes.get(old, (old,))])
        block = block.replace(
            alloc_buffers=[b for b in block.alloc_buffers if b not in removed] + list(added),
            **{"init" if self.is_init else "body": body},
        )
        return {self.scope.nest: self.scope.replaced(self.scope.node.replace(block=block))}

    # ---- Changing

    cdef int enrol(self, Nest nest, tuple rank) except -1:
        self.ranks[nest] = rank
        for key in nest.paths:
            self.homes[key] = nest
            if type(key) is str:
                self.names.add(key)
        for data in nest.used:
            self.users.setdefault(data, {})[nest] = None
        for data in nest.written:
            self.writers.setdefault(data, {})[nest] = None
        return 0

    cpdef int commit(self, dict changes, object added=(), object removed=()) except -1:
        """Replaces nests by what `as_nests` takes, and adds and removes temporaries."""
        cdef Nest old
        cdef dict made = {old: as_nests(new) for old, new in changes.items()}
        for old in made:
            for key in old.paths:
                del self.homes[key]
            for data in old.used:
                del self.users[data][old]
            for data in old.written:
                del self.writers[data][old]
        for old, nests in made.items():
            rank = self.ranks.pop(old)
            for number, nest in enumerate(nests):
                self.enrol(nest, rank if len(nests) == 1 else (*rank, number))
        for buffer in removed:
            del self.temporaries[buffer.data]
        for buffer in added:
            self.temporaries[buffer.data] = buffer
        self.cached = None
        return 0

    cpdef int note_regular(self, dict verdicts) except -1:
        """For each name True, False, or None to have the block judged by its loops when asked."""
        self.regular.update(verdicts)
        return 0

    cpdef int set_frame(self, PrimFunc frame) except -1:
        self.frame, self.cached = frame, None
        return 0
