"""The buffers, loop nests and blocks that stages become."""

from tensorir._core.ir.build cimport (
    NO_ATTRIBUTES, TRUE, int_imm, let_stmt, load, loop, new_var, sequence, span_of, store,
)
from tensorir._core.ir.dtype cimport HANDLE, INT32, DataType
from tensorir._core.ir.nodes cimport *
from tensorir._core.ir.traverse cimport Mutator, uses_any, variables

from tensorir._core.errors import IRValueError
from tensorir._core.ir.kinds import mapping
from tensorir._core.ir.operators import cast, if_then_else

cdef object SPATIAL = IterVar.DataPar, REDUCED = IterVar.CommReduce
cdef dict pointer_types = {}


cdef str fresh_name(dict uses, str wanted):
    """Hands out each name once, and then with a number."""
    cdef str name = wanted
    while name in uses:
        uses[wanted] += 1
        name = f"{wanted}_{uses[wanted]}"
    uses[name] = 0
    return name


cdef Buffer compact_buffer(tuple shape, DataType dtype, str name):
    if dtype not in pointer_types:
        pointer_types[dtype] = PointerType(PrimType(dtype))
    cdef Var data = <Var>blank(VAR)
    data.dtype, data.name, data.type_annotation = HANDLE, name, pointer_types[dtype]
    cdef Buffer buffer = <Buffer>blank(BUFFER)
    buffer.data, buffer.dtype, buffer.name = <Var>seal(data), dtype, name
    buffer.shape, buffer.strides = shape, ()
    buffer.elem_offset = int_imm((<Expr?>shape[0]).dtype if shape else INT32, 0)
    buffer.data_alignment, buffer.offset_factor = 64, 1
    return <Buffer>seal(buffer)


cpdef IterVar block_variable(str name, Expr extent, object kind):
    cdef IterVar axis = <IterVar>blank(ITER_VAR)
    axis.dom = span_of(int_imm(extent.dtype, 0), extent)
    axis.var = new_var("v_" + name, extent.dtype)
    axis.iter_type, axis.thread_tag = kind, ""
    return <IterVar>seal(axis)


cdef Stmt loops(tuple loop_vars, list axes, Stmt body):
    cdef Range domain
    for position in reversed(range(len(axes))):
        domain = (<IterVar>axes[position]).dom
        body = loop(loop_vars[position], domain.min, domain.extent, SERIAL, body)
    return body


cdef Stmt stores(list buffers, list values, tuple point):
    return sequence([store(buffer, value, point) for buffer, value in zip(buffers, values)])


cdef Stmt assign_together(list buffers, list values, tuple point):
    """Computes every value before it stores any, since each may read all the buffers."""
    if len(buffers) == 1:
        return store(buffers[0], values[0], point)
    cdef list lets = [new_var("v_" + buffer.name, buffer.dtype) for buffer in buffers]
    cdef Stmt body = stores(buffers, lets, point)
    for let, value in zip(reversed(lets), reversed(values)):
        body = let_stmt(let, value, body)
    return body


cdef Expr term(Reduce reduction, Py_ssize_t number):
    """What one point of the reduction adds to one of its results."""
    cdef Expr source = reduction.source[number]
    if source.dtype.is_integer and not source.flags & IS_DATA and source.depth > 1:
        source = Call(source.dtype, "as_data", (source,))  # it wraps even if it is compared
    if reduction.condition is TRUE:
        return source
    return if_then_else(reduction.condition, source, reduction.combiner.identity_element[number])


cdef class Binder(Mutator):
    """Gives tensors their buffers and replaces variables. Those left undefined gather in `free`."""

    cdef dict buffers, replacements, free
    cdef set defined

    cdef Expr expr(self, Expr node):
        if node.tag == PRODUCER_LOAD:
            buffer = self.buffers[(<ProducerLoad>node).producer]
            return load(<Buffer?>buffer, self.visit_all((<ProducerLoad>node).indices))
        if node.tag != VAR:
            return Mutator.expr(self, node)
        replacement = self.replacements.get(node)
        if replacement is not None:
            return <Expr>replacement
        if node not in self.defined:
            self.free[node] = None
        return node

    cdef Var binder(self, Var node):
        self.defined.add(node)
        return node


cdef class NestBuilder:
    """Turns stages into statements, for the function that takes `tensors` and `scalars`."""

    cdef public dict buffers
    cdef readonly list temporaries
    cdef dict block_names, buffer_names
    cdef set known

    def __init__(self, tensors, scalars):
        self.block_names, self.buffer_names, self.temporaries = {"root": 0}, {}, []
        self.known = set(scalars)
        self.known.update([size for x in tensors for size in x.shape if isinstance(size, Var)])
        self.buffers = {x: self.declare(x.shape, x.dtype, x.name) for x in tensors}

    cpdef require_known(self, used, str user):
        for var in used:
            if var not in self.known:
                raise IRValueError(
                    f"{user} uses the variable {var.name}, which nothing defines: an index belongs "
                    "to its own stage, a reduce_axis to a reduction over it, and any other "
                    "variable must be an argument, or a whole extent of one"
                )

    # ---- Buffers and blocks

    cdef Buffer declare(self, tuple shape, DataType dtype, str name):
        cdef Expr extent
        for extent in shape:
            if extent.var_bits and extent not in self.known:
                self.require_known(variables(extent), f"the shape of {name}")
        return compact_buffer(shape, dtype, fresh_name(self.buffer_names, name))

    cdef Buffer temporary(self, tuple shape, DataType dtype, str name):
        self.temporaries.append(self.declare(shape, dtype, name))
        return self.temporaries[-1]

    cpdef Buffer buffer_of(self, tensor):
        if tensor not in self.buffers:
            self.buffers[tensor] = self.temporary(tensor.shape, tensor.dtype, tensor.name)
        return self.buffers[tensor]

    cdef Binder binder(self, dict replacements):
        cdef Binder made = Binder.__new__(Binder)
        made.buffers, made.replacements, made.free, made.defined = (
            self.buffers, replacements, {}, set()
        )
        return made

    cdef list bind(self, stage, values, dict replacements):
        cdef Binder binder = self.binder(replacements)
        cdef list bound = [binder.visit(<Expr?>value) for value in values]
        if binder.free:
            self.require_known(binder.free, stage.name)
        return bound

    cpdef Stmt nest(self, str name, list axes, Stmt body, annotations, Stmt init=None):
        """A block, in a loop for each of its variables."""
        cdef Block block = <Block>blank(BLOCK)
        block.name_hint, block.iter_vars = fresh_name(self.block_names, name), tuple(axes)
        block.body, block.init = body, init
        block.alloc_buffers = block.match_buffers = ()
        block.annotations = mapping(annotations) if annotations else NO_ATTRIBUTES
        cdef IterVar axis
        cdef tuple loop_vars = tuple([new_var(axis.var.name[2:], axis.var.dtype) for axis in axes])
        cdef BlockRealize realize = <BlockRealize>blank(BLOCK_REALIZE)
        realize.iter_values, realize.predicate, realize.block = loop_vars, TRUE, <Block>seal(block)
        return loops(loop_vars, axes, <Stmt>seal(realize))

    def function(self, list parameters, list body, attributes):
        """`body` in a root block that holds the temporaries. A parameter is a Buffer or a Var."""
        cdef Block root = <Block>blank(BLOCK)
        root.name_hint, root.body, root.annotations = "root", sequence(body), NO_ATTRIBUTES
        root.alloc_buffers, root.iter_vars, root.match_buffers = tuple(self.temporaries), (), ()
        cdef BlockRealize realize = <BlockRealize>blank(BLOCK_REALIZE)
        realize.iter_values, realize.predicate, realize.block = (), TRUE, <Block>seal(root)
        cdef PrimFunc func = <PrimFunc>blank(PRIM_FUNC)
        func.param_buffers = tuple([x if isinstance(x, Buffer) else None for x in parameters])
        func.params = tuple([
            new_var(x.name + "_handle", HANDLE) if isinstance(x, Buffer) else x for x in parameters
        ])
        func.body, func.attrs = <Stmt>seal(realize), attributes
        return seal(func)

    # ---- Stages

    def opaque(self, stage, Stmt body not None):
        return self.nest(stage.name, [], <Stmt>self.binder({}).visit(body), stage.attrs)

    def compute(self, stage, outputs, Expr step=None):
        """A nest for each output, or for each reduction. With a `step`, for that row alone."""
        cdef list pending = list(outputs), nests = [], axes
        cdef dict replacements
        cdef Expr value
        cdef Var index
        while pending:
            axes, replacements = [], {}
            for index, extent in zip(stage.indices, stage.shape):
                if step is not None and not replacements:
                    replacements[index] = cast(index.dtype, step)
                else:
                    axes.append(block_variable(index.name, extent, SPATIAL))
                    replacements[index] = (<IterVar>axes[-1]).var
            value = stage.body[pending[0].value_index]
            if value.tag == REDUCE:
                results = self.reduction_buffers(stage, <Reduce>value, pending)
                nests.append(self.reduction(stage, <Reduce>value, results, axes, replacements))
            else:
                output = pending.pop(0)
                value = self.bind(stage, (value,), replacements)[0]
                body = store(self.buffer_of(output), value, tuple(replacements.values()))
                nests.append(self.nest(output.name, axes, body, stage.attrs))
        return nests

    cdef list reduction_buffers(self, stage, Reduce reduction, list pending):
        """A buffer for each result of `reduction`. The outputs among them leave `pending`."""
        cdef list buffers = []
        for index, source in enumerate(reduction.source):
            is_this = index == reduction.value_index
            result = reduction if is_this else reduction.replace(value_index=index)
            places = [at for at, x in enumerate(pending) if stage.body[x.value_index] is result]
            if places:
                buffers.append(self.buffer_of(pending.pop(places[0])))
            else:
                buffers.append(self.temporary(stage.shape, source.dtype, f"{stage.name}_v{index}"))
        return buffers

    cdef Stmt reduction(self, stage, Reduce reduction, list results, list axes, dict replacements):
        cdef tuple point = tuple(replacements.values())
        cdef CommReducer combiner = reduction.combiner
        cdef list starts = self.bind(
            stage, reduction.init or combiner.identity_element, replacements
        )
        cdef list reduced = []
        cdef bint is_ragged = False
        cdef IterVar axis
        cdef Expr begin, extent
        for axis in reduction.axis:
            begin, extent = self.bind(stage, (axis.dom.min, axis.dom.extent), replacements)
            is_ragged |= extent.flags & IS_DATA or uses_any(axis.dom.extent, replacements)
            reduced.append(block_variable(axis.var.name, extent, REDUCED))
            replacements[axis.var] = (<IterVar>reduced[-1]).var + begin

        operands = [load(buffer, point) for buffer in results] if reduced else list(starts)
        terms = [term(reduction, number) for number in range(len(results))]
        operands += self.bind(stage, terms, replacements)
        values = self.bind(stage, combiner.result, dict(zip(combiner.lhs + combiner.rhs, operands)))
        cdef Stmt update = assign_together(results, values, point)
        if not reduced:
            return self.nest(stage.name, axes, update, stage.attrs)
        cdef Stmt init = stores(results, starts, point)
        if not is_ragged:
            return self.nest(stage.name, axes + reduced, update, stage.attrs, init)
        # A block's domain is a box, so a ragged reduction is plain loops inside a spatial block.
        update = loops(tuple([axis.var for axis in reduced]), reduced, update)
        return self.nest(stage.name, axes, sequence([init, update]), stage.attrs)
