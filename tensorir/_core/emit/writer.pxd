from tensorir._core.ir.dtype cimport DataType


cdef class Scope:
    cdef list lines
    cdef str label  # of the basic block that `lines` ends in
    cdef int depth
    cdef bint is_open, is_loop
    cdef object stmt  # all that runs in the scope, or None for a branch of an expression
    cdef object written  # the memory that `stmt` writes, once asked for


cdef class Value:
    cdef str text, type
    cdef Scope scope  # None for a constant

    cdef str typed(self)


cdef class Writer:
    cdef object module
    cdef list scopes, allocas
    cdef Scope scope
    cdef dict known
    cdef long long names

    cdef str fresh(self, str prefix)
    cdef int line(self, str text) except -1
    cdef int start_block(self, str label) except -1
    cdef Scope open(self, str label, object stmt, bint is_loop)
    cdef str close(self)
    cdef Value here(self, str type, str text)
    cdef Value pure(self, str type, str text, tuple operands, int depth=*, object era=*)
    cdef Value variable(self, str type)
    cdef Value operation(self, str opcode, Value a, Value b)
    cdef Value compare(self, str opcode, Value a, Value b)
    cdef Value choose(self, Value condition, Value a, Value b)
    cdef Value convert(self, str opcode, Value value, str type)
    cdef Value intrinsic(self, str name, str type, tuple args)
    cdef str call_text(self, str name, str type, tuple args)
    cdef Value splat(self, Value scalar, int lanes)
    cdef Value shuffle(self, Value a, Value b, object lanes)
    cdef Value lane(self, Value vector, int index)
    cdef Value join(self, list scalars)
    cdef Value any_lane(self, Value mask)


cdef str llvm_type(DataType dtype)
cdef str vector_type(str element, int lanes)
cdef int lanes_in(str type) except -1
cdef str element_of(str type)
cdef str suffix(str type)
cdef Value literal(str type, object text)
cdef Value float_literal(str type, double number)
cdef Value sequence_literal(str element, object numbers)
