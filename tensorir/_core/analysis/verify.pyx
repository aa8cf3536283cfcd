"""Checks what no constructor can, since each sees only one node.

At every stage:
- a variable or buffer is used only where it is defined, and no variable is bound inside its scope;
- a call can bind each variable in the parameters' shapes;
- a block with variables reaches the loops around it only through those;
- nothing of te is left;
- calls fit the callee, and a function's returns agree;
- no number is made into a buffer's pointer, and a view fits the memory that it views.

Lowered IR also has no blocks, no vectorized or unrolled loops, and only 1-d accesses.
"""

from tensorir._core.ir.dtype cimport VOID, DataType
from tensorir._core.ir.nodes cimport *
from tensorir._core.ir.ops cimport REINTERPRET, RET
from tensorir._core.ir.stack cimport needs_deep_stack, run_on_deep_stack
from tensorir._core.ir.traverse cimport children_of, find

import math

from tensorir._core.analysis.signature import shape_variables
from tensorir._core.errors import IRTypeError, IRValueError
from tensorir._core.ir.module import IRModule

STAGES = ("source", "lowered")


def verify(program, stage="source"):
    """Raises, naming the first fault, unless the function or module is legal at `stage`.

    Calls between functions are checked only in a module.
    """
    if stage not in STAGES:
        raise IRValueError(f"the stage must be one of {STAGES}, not {stage!r}")
    if isinstance(program, PrimFunc):
        name = program.attrs.get("global_symbol")
        Verifier(None, name, stage == "lowered").function(program)
    elif isinstance(program, IRModule):
        for name, func in program.named_functions():
            Verifier(program, name, stage == "lowered").function(func)
    else:
        raise IRTypeError(f"expected a PrimFunc or an IRModule, not {type(program).__name__}")


cdef DataType declared_result(PrimFunc func):
    """None if the function does not say."""
    if func.ret_type is None or func.ret_type.tag != PRIM_TYPE:
        return None
    return None if (<PrimType>func.ret_type).dtype is VOID else (<PrimType>func.ret_type).dtype


cdef DataType result_of(PrimFunc func):
    cdef Evaluate stmt
    if declared_result(func) is not None:
        return declared_result(func)
    for stmt in find(func.body, Evaluate):
        if is_call(stmt.value, RET):
            return (<Expr>(<Call>stmt.value).args[0]).dtype
    return None


cdef list constants(tuple exprs):
    """The values, or None unless all are constant."""
    for expr in exprs:
        if (<Expr>expr).tag != INT_IMM:
            return None
    return [expr.value for expr in exprs]


cdef object bytes_reached(Buffer buffer):
    """How far past `data` the buffer reaches, or None if that is not constant."""
    cdef list shape = constants(buffer.shape), strides = constants(buffer.strides)
    if shape is None or strides is None or buffer.elem_offset.tag != INT_IMM:
        return None
    count = math.prod(shape)
    if count and strides:
        count = 1 + sum([(extent - 1) * max(step, 0) for extent, step in zip(shape, strides)])
    return (count + buffer.elem_offset.value) * buffer.dtype.itemsize if count else 0


cdef bint makes_pointer_from_number(Expr expr) except -1:
    if not expr.dtype.is_handle:
        return False
    if expr.tag == CAST:
        return not (<Cast>expr).value.dtype.is_handle
    return is_call(expr, REINTERPRET) and not (<Call>expr).args[0].dtype.is_handle


cdef class Definition:
    cdef Py_ssize_t blocks_outside  # for a loop variable; -1 for the rest
    cdef object let_bit  # nonzero for the variable of a Let expression
    cdef object size  # for a pointer: the bytes that it points to, if constant


cdef class Verifier:
    cdef object module, name
    cdef bint is_lowered
    cdef dict scope  # Var or Buffer -> Definition, in order of definition
    cdef list blocks  # the enclosing blocks that have variables
    cdef object span
    cdef DataType result
    cdef bint returns
    # An expression that passed is not looked at again while its variables stay in scope.
    cdef dict passed  # expression -> the bits of the Lets that it depends on
    cdef list users_of_lets

    def __init__(self, module, name, bint is_lowered):
        self.module, self.name, self.is_lowered = module, name, is_lowered
        self.scope, self.blocks, self.passed, self.users_of_lets = {}, [], {}, []

    cdef int fail(self, str message, type error=IRValueError) except -1:
        place = "" if self.span is None else f"{self.span}: "
        raise error(place + (message if self.name is None else f"in {self.name}: {message}"))

    # ---- Scopes

    cdef Definition define(self, Node name):
        if name in self.scope:
            self.fail(f"{name.name} is defined again inside its own scope: use a new one")
        cdef Definition definition = Definition.__new__(Definition)
        definition.blocks_outside, definition.let_bit = -1, 0
        self.scope[name] = definition
        return definition

    cdef object use(self, Node name):
        cdef Definition definition = <Definition>self.scope.get(name)
        if definition is None and name.tag == BUFFER:
            self.fail(
                f"buffer {name.name} is used where it is not defined: make it a parameter, "
                "or allocate or declare it"
            )
        if definition is None:
            self.fail(f"variable {name.name} is used where it is not defined")
        if 0 <= definition.blocks_outside < len(self.blocks):
            self.fail(
                f"block {self.blocks[-1].name_hint} uses {name.name}, the variable of a loop "
                "outside it: bind that to a block variable with T.axis"
            )
        return definition.let_bit

    cdef int declare(self, Buffer buffer) except -1:
        self.use(buffer.data)
        self.exprs(buffer.shape + buffer.strides + (buffer.elem_offset,))
        size, reached = (<Definition>self.scope[buffer.data]).size, bytes_reached(buffer)
        if size is not None and reached is not None and reached > size:
            self.fail(
                f"buffer {buffer.name} reaches {reached} bytes into {buffer.data.name}, "
                f"which has {size}"
            )
        if buffer not in self.scope:
            self.define(buffer)
        return 0

    cdef int declare_with_memory(self, Buffer buffer) except -1:
        self.define(buffer.data).size = bytes_reached(buffer)
        return self.declare(buffer)

    cdef int function(self, PrimFunc func) except -1:
        cdef Buffer buffer
        for var in (*func.params, *shape_variables(func)):
            self.define(var)
        for param, buffer in func.buffer_map.items():
            for size in (*buffer.shape, *buffer.strides, buffer.elem_offset):
                for var in find(size, Var):
                    if var not in self.scope:
                        self.fail(
                            f"no argument gives a value to {var.name}, which {buffer.name} "
                            "needs: make it a parameter, or an extent on its own"
                        )
            if buffer.data is param:
                del self.scope[param]
            self.declare_with_memory(buffer)
        self.result = declared_result(func)
        self.stmt(func.body)
        if self.result is not None and not self.returns:
            self.fail(f"the function should return {self.result}, but has no T.ret", IRTypeError)
        return 0

    # ---- Expressions. Each check gives the bits of the enclosing Lets that it depends on.

    cdef object exprs(self, nodes):
        bits = 0
        for node in nodes:
            bits |= self.expr(<Node>node)
        return bits

    cpdef object expr(self, Node node):
        if node.tag == VAR or node.tag == BUFFER:
            return self.use(node)
        if node.tag <= STRING_IMM:
            return 0
        bits = self.passed.get(node)
        if bits is not None:
            return bits
        if needs_deep_stack(node):
            return run_on_deep_stack(self.expr, (node,))
        if ADD <= node.tag <= OR:
            bits = self.expr((<Binary>node).a) | self.expr((<Binary>node).b)
        elif node.tag == LET:
            bits = self.let(<Let>node)
        else:
            self.check_operation(node)
            bits = self.exprs(children_of(node))
        self.passed[node] = bits
        if bits:
            self.users_of_lets[bits.bit_length() - 1].append(node)
        return bits

    cdef object let(self, Let node):
        bits = self.expr(node.value)
        own_bit = 1 << <object>len(self.users_of_lets)
        self.define(node.var).let_bit = own_bit
        self.users_of_lets.append([])
        bits |= self.expr(node.body) & ~own_bit
        for user in self.users_of_lets.pop():
            del self.passed[user]
        del self.scope[node.var]
        return bits

    cdef int check_operation(self, Node node) except -1:
        if node.tag == PRODUCER_LOAD:
            self.fail(f"the tensor {node.producer.name} has no buffer: use te.create_prim_func")
        elif node.tag == REDUCE:
            self.fail("a reduction can only be the whole body of a te.compute")
        elif node.tag == BUFFER_LOAD:
            self.check_access((<BufferLoad>node).buffer)
        elif is_call(node, RET):
            self.fail("T.ret is a statement of its own, not an operand")
        elif node.tag == CALL and isinstance((<Call>node).op, GlobalVar):
            if self.module is not None:
                self.check_call(<Call>node, (<Call>node).op.name_hint)
        return 0

    cdef int check_access(self, Buffer buffer) except -1:
        if self.is_lowered and len(buffer.shape) != 1:
            self.fail(f"lowered IR has only 1-d accesses, but {buffer.name} is not 1-d")
        return 0

    cdef int check_call(self, Call call, str name) except -1:
        if name not in self.module:
            self.fail(f"the module has no function {name} to call, only {list(self.module)}")
        cdef PrimFunc callee = self.module[name]
        if len(call.args) != len(callee.params):
            self.fail(
                f"{name} takes {len(callee.params)} arguments, not {len(call.args)}", IRTypeError
            )
        for param, arg in zip(callee.params, call.args):
            if param.dtype is not arg.dtype:
                self.fail(
                    f"parameter {param.name} of {name} is {param.dtype}, not {arg.dtype}",
                    IRTypeError,
                )
            self.check_pointer(arg)
        for var in shape_variables(callee):
            self.fail(
                f"a call passes only pointers, which give no value to {var.name}: "
                f"make it a parameter of {name}"
            )
        if call.dtype is not VOID and call.dtype is not result_of(callee):
            self.fail(
                f"{name} returns {result_of(callee) or 'nothing'}, not {call.dtype}", IRTypeError
            )
        return 0

    cdef int check_pointer(self, Expr value) except -1:
        """For a value that a buffer may come to use as its memory."""
        if value.dtype.is_handle:
            for part in find(value, Expr):
                if makes_pointer_from_number(part):
                    self.fail(
                        "a number cannot become a pointer: use T.address_of or access_ptr",
                        IRTypeError,
                    )
        return 0

    # ---- Statements

    cpdef object stmt(self, Stmt node):
        if node is None:
            return
        if needs_deep_stack(node):
            return run_on_deep_stack(self.stmt, (node,))
        cdef Py_ssize_t defined = len(self.scope)
        outer_span = self.span
        if node.span is not None:
            self.span = node.span
        self.enter(node)
        self.span = outer_span
        while len(self.scope) > defined:
            self.scope.popitem()
            self.passed.clear()

    cdef int enter(self, Stmt node) except -1:
        if node.tag == BUFFER_STORE:
            self.check_access((<BufferStore>node).buffer)
        elif node.tag == FOR:
            return self.loop(<For>node)
        elif node.tag == LET_STMT:
            return self.let_stmt(<LetStmt>node)
        elif node.tag == ALLOCATE:
            return self.allocate(<Allocate>node)
        elif node.tag == BLOCK_REALIZE:
            return self.block(<BlockRealize>node)
        elif node.tag == BLOCK:
            self.fail(f"block {node.name_hint} must stand in a BlockRealize")
        elif node.tag == DECL_BUFFER:
            self.declare((<DeclBuffer>node).buffer)
        elif node.tag == ATTR_STMT:
            return self.attribute(<AttrStmt>node)
        elif node.tag == EVALUATE and is_call((<Evaluate>node).value, RET):
            return self.return_value((<Evaluate>node).value.args[0])
        for child in children_of(node):
            if is_stmt(<Node>child):
                self.stmt(<Stmt>child)
            else:
                self.expr(<Node>child)
        return 0

    cdef int loop(self, For node) except -1:
        if self.is_lowered and (node.kind is VECTORIZED or node.kind is UNROLLED):
            self.fail(
                f"lowered IR has no {node.kind.name.lower()} loops, "
                f"but the one over {node.loop_var.name} is"
            )
        self.exprs((node.min, node.extent))
        self.define(node.loop_var).blocks_outside = len(self.blocks)
        self.stmt(node.body)
        return 0

    cdef int let_stmt(self, LetStmt node) except -1:
        self.expr(node.value)
        if node.var.type_annotation is not None:
            self.check_pointer(node.value)
        self.define(node.var)
        self.stmt(node.body)
        return 0

    cdef int allocate(self, Allocate node) except -1:
        self.exprs(node.extents + (node.condition,))
        cdef Definition pointer = self.define(node.buffer_var)
        if constants(node.extents) is not None:
            pointer.size = math.prod(constants(node.extents)) * node.dtype.itemsize
        self.stmt(node.body)
        return 0

    cdef int attribute(self, AttrStmt node) except -1:
        self.expr(node.value)
        if node.attr_key in ("thread_extent", "virtual_thread") and isinstance(node.node, IterVar):
            if node.node.var not in self.scope:  # a kernel may name its thread axis again
                self.define(node.node.var)
        self.stmt(node.body)
        return 0

    cdef int return_value(self, Expr value) except -1:
        self.expr(value)
        if self.result is not None and self.result is not value.dtype:
            self.fail(f"the function returns {self.result}, not {value.dtype}", IRTypeError)
        self.result, self.returns = value.dtype, True
        return 0

    cdef int block(self, BlockRealize realize) except -1:
        cdef Block block = realize.block
        cdef IterVar axis
        if block.span is not None:
            self.span = block.span
        if self.is_lowered:
            self.fail(f"lowered IR has no blocks, but {block.name_hint} is one")
        self.exprs(realize.iter_values + (realize.predicate,))
        for axis in block.iter_vars:
            self.expr(axis.dom)
            self.define(axis.var)
        for buffer in block.alloc_buffers:
            self.declare_with_memory(buffer)
        if block.iter_vars:
            self.blocks.append(block)
            self.passed.clear()
        for match in block.match_buffers:
            self.match_buffer(match)
        self.exprs((block.declared_reads or ()) + (block.declared_writes or ()))
        self.stmt(block.init)
        self.stmt(block.body)
        if block.iter_vars:
            self.blocks.pop()
        return 0

    cdef int match_buffer(self, MatchBufferRegion match) except -1:
        cdef Buffer buffer = match.buffer
        cdef Expr size
        self.expr(match.source)
        for size in (*buffer.shape, *buffer.strides, buffer.elem_offset):
            if size.tag == VAR and size not in self.scope:
                self.define(size)
        if buffer.data is not match.source.buffer.data:
            self.define(buffer.data)
        self.declare(buffer)
        dropped = (IntImm("int32", 1),) * (len(match.source.region) - len(buffer.shape))
        for place, size in enumerate(dropped + buffer.shape):
            sizes = constants((match.source.region[place].extent, size))
            if sizes is not None and sizes[0] != sizes[1]:
                self.fail(
                    f"{buffer.name} does not have the shape of the region that it matches: "
                    f"axis {place} of {match.source.buffer.name} has {sizes[0]} elements there"
                )
        return 0
