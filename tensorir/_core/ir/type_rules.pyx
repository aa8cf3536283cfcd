"""The type rule of each kind of node. A rule raises, or sets the node's dtype and flags."""

from libc.math cimport NAN, copysign, isnan

from tensorir._core.ir.dtype cimport BOOL, HANDLE, INT32, INT64, VOID, DataType
from tensorir._core.ir.nodes cimport *
from tensorir._core.ir.ops cimport Op

from tensorir._core.errors import IRTypeError, IRValueError


cdef int require_same(Node node, str what, DataType a, DataType b) except -1:
    if a is not b:
        raise IRTypeError(f"{type(node).__name__} needs {what} of one type, not {a} and {b}")
    return 0


cdef int require_condition(Node node, Expr condition, int lanes=1) except -1:
    if not condition.dtype.is_bool or condition.dtype.lanes not in (1, lanes):
        raise IRTypeError(
            f"the condition of {type(node).__name__} must be {BOOL.with_lanes(lanes)}, "
            f"not {condition.dtype}"
        )
    return 0


cdef int require_indices(Node node, str what, tuple values) except -1:
    cdef Expr value
    for value in values:
        if not value.dtype.is_integer or value.dtype.lanes != 1:
            raise IRTypeError(
                f"{what} of {type(node).__name__} must be a scalar integer, not {value.dtype}"
            )
    return 0


cdef int require_sizes(Node node, tuple extents) except -1:
    require_indices(node, "each extent", extents)
    for extent in extents:
        if (<Expr>extent).tag == INT_IMM and extent.value < 0:
            raise IRValueError(f"{type(node).__name__} cannot have the extent {extent.value}")
    return 0


cdef Expr promoted(Expr bound, DataType dtype):
    """A narrower integer constant in the type `dtype`. Anything else stays."""
    if bound.tag != INT_IMM or bound.dtype is dtype or not bound.dtype.is_integer:
        return bound
    if not dtype.is_integer or bound.dtype.bits >= dtype.bits or not dtype.fits(bound.value):
        return bound
    cdef Expr copy = <Expr>draft(bound)
    copy.dtype = dtype
    return <Expr>seal(copy)


cdef DataType accessed_type(Node node, Buffer buffer, tuple indices, Expr predicate):
    if len(indices) != len(buffer.shape):
        raise IRValueError(
            f"buffer {buffer.name} has {len(buffer.shape)} axes, but {len(indices)} indices came"
        )
    cdef Expr index
    cdef int lanes = 1
    for index in indices:
        if lanes != 1:
            raise IRTypeError(f"only the last index into {buffer.name} may be a vector")
        if not index.dtype.is_integer:
            raise IRTypeError(f"an index into {buffer.name} must be an integer, not {index.dtype}")
        lanes = index.dtype.lanes
    lanes *= buffer.dtype.lanes
    if predicate is not None:
        require_same(node, "a predicate and a mask", predicate.dtype, BOOL.with_lanes(lanes))
    return buffer.dtype.with_lanes(lanes)


cdef inline void mark_half(Node node, DataType dtype) noexcept:
    """Arithmetic in a 16-bit float is expanded into a formula, as a maths function is."""
    if dtype.is_float and dtype.bits == 16:
        node.flags |= HAS_MATH


# ---- Expressions


cdef int var_rule(Var node) except -1:
    if node.type_annotation is not None and node.type_annotation.tag == PRIM_TYPE:
        node.dtype = (<PrimType>node.type_annotation).dtype
        node.type_annotation = None
    elif node.type_annotation is not None:
        node.dtype = HANDLE
    return 0


cdef int int_imm_rule(IntImm node) except -1:
    if node.dtype.lanes != 1 or not (node.dtype.is_integer or node.dtype.is_bool):
        raise IRTypeError(f"IntImm needs a scalar integer or bool type, not {node.dtype}")
    if node.dtype.wrap(node.number) != node.number:
        raise IRValueError(f"{node.number} does not fit in {node.dtype}")
    return 0


cdef int float_imm_rule(FloatImm node) except -1:
    if node.dtype.lanes != 1 or not node.dtype.is_float:
        raise IRTypeError(f"FloatImm needs a scalar float type, not {node.dtype}")
    node.value = copysign(NAN, node.value) if isnan(node.value) else node.dtype.round(node.value)
    return 0


cdef int string_imm_rule(StringImm node) except -1:
    node.dtype = HANDLE
    return 0


cdef int cast_rule(Cast node) except -1:
    cdef DataType source = node.value.dtype, target = node.dtype
    if source.lanes != target.lanes or source is VOID or target is VOID:
        raise IRTypeError(f"cannot cast {source} to {target}")
    cdef bint keeps_value = (source.is_integer or source.is_bool) and target.is_integer and (
        target.element is INT32 or target.element is INT64 or target.holds(source)
    )
    if not keeps_value:
        node.flags |= IS_DATA
    mark_half(node, source)
    mark_half(node, target)
    return 0


cdef int arithmetic_rule(Binary node) except -1:
    cdef DataType dtype = node.a.dtype
    require_same(node, "operands", dtype, node.b.dtype)
    cdef bint divides = DIV <= node.tag <= FLOOR_MOD
    if not (dtype.is_integer or dtype.is_float) and (
        not dtype.is_bool or divides or node.tag == SUB
    ):
        raise IRTypeError(f"{type(node).__name__} is not defined on {dtype}")
    node.dtype = dtype
    cdef Expr divisor
    if divides and dtype.is_integer:
        divisor = (<Broadcast>node.b).value if node.b.tag == BROADCAST else node.b
        if divisor.tag != INT_IMM or is_int(divisor, 0):
            node.flags |= MAY_FAIL
    elif divides and node.tag != DIV:
        node.flags |= HAS_MATH
    mark_half(node, dtype)
    return 0


cdef int comparison_rule(Binary node) except -1:
    require_same(node, "operands", node.a.dtype, node.b.dtype)
    if node.a.dtype is VOID or (node.a.dtype.is_handle and node.tag > NOT_EQUAL):
        raise IRTypeError(f"{type(node).__name__} is not defined on {node.a.dtype}")
    node.dtype = BOOL.with_lanes(node.a.dtype.lanes)
    mark_half(node, node.a.dtype)
    return 0


cdef int logical_rule(Binary node) except -1:
    if not node.a.dtype.is_bool or node.a.dtype is not node.b.dtype:
        raise IRTypeError(
            f"{type(node).__name__} needs bool operands of one type, "
            f"not {node.a.dtype} and {node.b.dtype}"
        )
    node.dtype = node.a.dtype
    return 0


cdef int not_rule(Not node) except -1:
    require_condition(node, node.a, node.a.dtype.lanes)
    node.dtype = node.a.dtype
    return 0


cdef int select_rule(Select node) except -1:
    node.dtype = node.true_value.dtype
    require_same(node, "values", node.dtype, node.false_value.dtype)
    return require_condition(node, node.condition, node.dtype.lanes)


cdef int buffer_load_rule(BufferLoad node) except -1:
    node.dtype = accessed_type(node, node.buffer, node.indices, node.predicate)
    node.flags |= IS_DATA
    return 0


cdef int producer_load_rule(ProducerLoad node) except -1:
    if len(node.indices) != len(node.producer.shape):
        raise IRValueError(
            f"tensor {node.producer.name} has {len(node.producer.shape)} axes, "
            f"but {len(node.indices)} indices came"
        )
    node.dtype = <DataType?>node.producer.dtype
    node.flags |= IS_DATA
    return require_indices(node, "each index", node.indices)


cdef int ramp_rule(Ramp node) except -1:
    node.stride = promoted(node.stride, node.base.dtype)
    require_same(node, "a base and a stride", node.base.dtype, node.stride.dtype)
    require_indices(node, "the base", (node.base,))
    return vector_of(node, node.base, node.lanes)


cdef int broadcast_rule(Broadcast node) except -1:
    return vector_of(node, node.value, node.lanes)


cdef int vector_of(Expr node, Expr scalar, object lanes) except -1:
    if scalar.dtype.lanes != 1 or not 1 < lanes < 1 << 30:
        raise IRTypeError(
            f"{type(node).__name__} makes 2 or more lanes of a scalar, not {lanes} of "
            f"{scalar.dtype}"
        )
    node.dtype = scalar.dtype.with_lanes(lanes)
    return 0


cdef int shuffle_rule(Shuffle node) except -1:
    if not node.vectors or not node.indices:
        raise IRValueError("Shuffle needs at least one vector and one index")
    cdef DataType element = (<Expr>node.vectors[0]).dtype.element
    cdef Expr part
    cdef long long total = 0
    for part in node.vectors:
        require_same(node, "lanes", element, part.dtype.element)
        total += part.dtype.lanes
    for part in node.indices:
        if part.tag != INT_IMM or not 0 <= (<IntImm>part).number < total:
            raise IRValueError(f"the indices of this Shuffle must be constants below {total}")
    node.dtype = element.with_lanes(len(node.indices))
    return 0


cdef int let_rule(Let node) except -1:
    node.dtype = node.body.dtype
    return require_same(node, "a variable and a value", node.var.dtype, node.value.dtype)


cdef int call_rule(Call node) except -1:
    if type(node.op) is Op:
        if node.args and (<Op>node.op).signature.startswith("F"):
            mark_half(node, (<Expr>node.args[0]).dtype)
        return (<Op>node.op).check(node)
    node.flags |= HAS_EFFECT | IS_DATA
    node.kinds |= 1ULL << GLOBAL_VAR
    return 0


cdef int reduce_rule(Reduce node) except -1:
    cdef Py_ssize_t count = len(node.combiner.result)
    if len(node.source) != count or len(node.init) not in (0, count):
        raise IRValueError(f"this reducer combines {count} values, not {len(node.source)}")
    if not 0 <= node.value_index < count:
        raise IRValueError(f"this reducer has no result number {node.value_index}")
    for index, result in enumerate(node.combiner.result):
        require_same(node, "a source and a reducer", node.source[index].dtype, result.dtype)
        if node.init:
            require_same(node, "an init and a reducer", node.init[index].dtype, result.dtype)
    for axis in node.axis:
        if axis.iter_type != IterVar.CommReduce or axis.dom is None:
            raise IRValueError(f"{axis.var.name} is no reduction axis: make it with reduce_axis")
    node.dtype = node.source[node.value_index].dtype
    node.flags |= IS_DATA
    return require_condition(node, node.condition)


# ---- Statements


cdef int let_stmt_rule(LetStmt node) except -1:
    return require_same(node, "a variable and a value", node.var.dtype, node.value.dtype)


cdef int assert_rule(AssertStmt node) except -1:
    if node.message.tag != STRING_IMM:
        raise IRTypeError(f"the message of an assert must be a string, not {node.message.dtype}")
    node.flags |= MAY_FAIL
    return require_condition(node, node.condition)


cdef int buffer_store_rule(BufferStore node) except -1:
    cdef DataType wanted = accessed_type(node, node.buffer, node.indices, node.predicate)
    if wanted is not node.value.dtype:
        raise IRTypeError(
            f"cannot store {node.value.dtype} into {node.buffer.name}, which takes {wanted} here"
        )
    return 0


cdef int require_pointer(Node node, Var data) except -1:
    if data.type_annotation is None:
        raise IRTypeError(
            f"{type(node).__name__} needs a variable with a PointerType, "
            f"and {data.name} is a plain {data.dtype}"
        )
    return 0


cdef int allocate_rule(Allocate node) except -1:
    require_pointer(node, node.buffer_var)
    require_sizes(node, node.extents)
    return require_condition(node, node.condition)


cdef int seq_rule(SeqStmt node) except -1:
    if len(node.seq) < 2:
        raise IRValueError("SeqStmt needs two statements or more: use the one, or Evaluate(0)")
    cdef list flat = []
    cdef Stmt stmt
    for stmt in node.seq:
        if stmt.tag == SEQ_STMT:
            flat.extend((<SeqStmt>stmt).seq)
        else:
            flat.append(stmt)
    if len(flat) != len(node.seq):
        node.seq = tuple(flat)
    return 0


cdef int if_rule(IfThenElse node) except -1:
    return require_condition(node, node.condition)


cdef int while_rule(While node) except -1:
    return require_condition(node, node.condition)


cdef int for_rule(For node) except -1:
    cdef DataType dtype = node.loop_var.dtype
    if not dtype.is_integer or dtype.lanes != 1:
        raise IRTypeError(f"a loop variable must be a scalar integer, not {dtype}")
    node.min = promoted(node.min, dtype)
    node.extent = promoted(node.extent, dtype)
    require_same(node, "a variable and a min", dtype, node.min.dtype)
    require_same(node, "a variable and an extent", dtype, node.extent.dtype)
    if (node.kind is THREAD_BINDING) != (node.thread_binding is not None):
        raise IRValueError("a loop has a thread_binding if and only if that is its kind")
    if node.kind is not SERIAL:
        node.flags |= HAS_PARALLEL << (<int>node.kind - 1)
    return 0


cdef int block_realize_rule(BlockRealize node) except -1:
    if len(node.iter_values) != len(node.block.iter_vars):
        raise IRValueError(
            f"block {node.block.name_hint} has {len(node.block.iter_vars)} variables, "
            f"but {len(node.iter_values)} values came"
        )
    cdef list values = []
    cdef IterVar axis
    for value, axis in zip(node.iter_values, node.block.iter_vars):
        values.append(promoted(value, axis.var.dtype))
        require_same(node, "a variable and a value", axis.var.dtype, (<Expr>values[-1]).dtype)
    node.iter_values = tuple(values)
    return require_condition(node, node.predicate)


cdef int block_rule(Block node) except -1:
    cdef IterVar axis
    for axis in node.iter_vars:
        if axis.dom is None:
            raise IRValueError(f"the block variable {axis.var.name} needs a range")
    for name in ("declared_reads", "declared_writes"):
        if None in (getattr(node, name) or ()):
            raise IRTypeError(f"Block.{name} must be BufferRegion, not NoneType")
    return 0


# ---- The rest


cdef int range_rule(Range node) except -1:
    node.min = promoted(node.min, node.extent.dtype)
    node.extent = promoted(node.extent, node.min.dtype)
    require_indices(node, "the min", (node.min,))
    return require_same(node, "a min and an extent", node.min.dtype, node.extent.dtype)


cdef int iter_var_rule(IterVar node) except -1:
    require_indices(node, "the variable", (node.var,))
    if node.dom is None or node.dom.min.dtype is node.var.dtype:
        return 0
    node.dom = node.dom.replace(min=promoted(node.dom.min, node.var.dtype))
    return require_same(node, "a variable and a range", node.var.dtype, node.dom.min.dtype)


cdef int comm_reducer_rule(CommReducer node) except -1:
    if not len(node.lhs) == len(node.rhs) == len(node.result) == len(node.identity_element):
        raise IRValueError("a reducer needs as many results and identities as operands")
    for lhs, rhs, result, identity in zip(node.lhs, node.rhs, node.result, node.identity_element):
        require_same(node, "operands", lhs.dtype, rhs.dtype)
        require_same(node, "operands and a result", lhs.dtype, result.dtype)
        require_same(node, "operands and an identity", lhs.dtype, identity.dtype)
    return 0


cdef int buffer_rule(Buffer node) except -1:
    require_pointer(node, node.data)
    require_sizes(node, node.shape)
    require_indices(node, "each stride", node.strides)
    require_indices(node, "the offset", (node.elem_offset,))
    if node.strides and len(node.strides) != len(node.shape):
        raise IRValueError(
            f"buffer {node.name} has {len(node.shape)} axes but {len(node.strides)} strides"
        )
    if node.dtype is VOID:
        raise IRTypeError(f"buffer {node.name} cannot hold void")
    return 0


cdef int buffer_region_rule(BufferRegion node) except -1:
    if len(node.region) != len(node.buffer.shape):
        raise IRValueError(
            f"buffer {node.buffer.name} has {len(node.buffer.shape)} axes, "
            f"but {len(node.region)} ranges came"
        )
    return 0


cdef int match_buffer_rule(MatchBufferRegion node) except -1:
    if len(node.buffer.shape) > len(node.source.region):
        raise IRValueError(f"{node.buffer.name} has more axes than {node.source.buffer.name}")
    return require_same(node, "buffers", node.buffer.dtype, node.source.buffer.dtype)


cdef int prim_func_rule(PrimFunc node) except -1:
    if len(node.params) != len(node.param_buffers):
        raise IRValueError("a function needs a buffer, or None, for each parameter")
    for param, buffer in zip(node.params, node.param_buffers):
        if buffer is not None and not param.dtype.is_handle:
            raise IRTypeError(f"parameter {param.name} has a buffer, so it must be a handle")
    return 0


cdef TypeRule[<int>TAG_COUNT] rules
cdef int tag
for tag in range(ADD, MAX + 1):
    rules[tag] = <TypeRule>arithmetic_rule
for tag in range(EQUAL, GREATER_EQUAL + 1):
    rules[tag] = <TypeRule>comparison_rule
rules[<int>VAR] = <TypeRule>var_rule
rules[<int>INT_IMM] = <TypeRule>int_imm_rule
rules[<int>FLOAT_IMM] = <TypeRule>float_imm_rule
rules[<int>STRING_IMM] = <TypeRule>string_imm_rule
rules[<int>CAST] = <TypeRule>cast_rule
rules[<int>AND] = <TypeRule>logical_rule
rules[<int>OR] = <TypeRule>logical_rule
rules[<int>NOT] = <TypeRule>not_rule
rules[<int>SELECT] = <TypeRule>select_rule
rules[<int>BUFFER_LOAD] = <TypeRule>buffer_load_rule
rules[<int>PRODUCER_LOAD] = <TypeRule>producer_load_rule
rules[<int>RAMP] = <TypeRule>ramp_rule
rules[<int>BROADCAST] = <TypeRule>broadcast_rule
rules[<int>SHUFFLE] = <TypeRule>shuffle_rule
rules[<int>LET] = <TypeRule>let_rule
rules[<int>CALL] = <TypeRule>call_rule
rules[<int>REDUCE] = <TypeRule>reduce_rule
rules[<int>LET_STMT] = <TypeRule>let_stmt_rule
rules[<int>ASSERT_STMT] = <TypeRule>assert_rule
rules[<int>BUFFER_STORE] = <TypeRule>buffer_store_rule
rules[<int>ALLOCATE] = <TypeRule>allocate_rule
rules[<int>SEQ_STMT] = <TypeRule>seq_rule
rules[<int>IF_THEN_ELSE] = <TypeRule>if_rule
rules[<int>WHILE] = <TypeRule>while_rule
rules[<int>FOR] = <TypeRule>for_rule
rules[<int>BLOCK] = <TypeRule>block_rule
rules[<int>BLOCK_REALIZE] = <TypeRule>block_realize_rule
rules[<int>RANGE] = <TypeRule>range_rule
rules[<int>ITER_VAR] = <TypeRule>iter_var_rule
rules[<int>COMM_REDUCER] = <TypeRule>comm_reducer_rule
rules[<int>BUFFER] = <TypeRule>buffer_rule
rules[<int>BUFFER_REGION] = <TypeRule>buffer_region_rule
rules[<int>MATCH_BUFFER_REGION] = <TypeRule>match_buffer_rule
rules[<int>PRIM_FUNC] = <TypeRule>prim_func_rule


cdef TypeRule rule_for(int tag) noexcept:
    return rules[tag]
