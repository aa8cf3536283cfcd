"""Prints functions and modules, and lays the lines out."""

from tensorir._core.ir.build cimport TRUE
from tensorir._core.ir.dtype cimport VOID
from tensorir._core.ir.nodes cimport *
from tensorir._core.ir.printer.expressions cimport MATCHES, has_own_pointer
from tensorir._core.ir.printer.scopes cimport identifier, quoted, type_text
from tensorir._core.ir.printer.statements cimport StmtPrinter
from tensorir._core.ir.stack cimport needs_deep_stack, run_on_deep_stack

from tensorir._core.errors import IRTypeError
from tensorir._core.ir.module import IRModule

cdef enum:
    MAX_INDENT = 40  # Python's parser takes 100 levels


cpdef bint needs_root_block(Stmt body):
    """Whether a script that has this body, and allocates nothing, means it to be in a root block.
    """
    if body.tag == BLOCK_REALIZE:
        return len((<BlockRealize>body).block.iter_vars) > 0
    return contains(body, BLOCK_REALIZE)


cpdef object result_dtype(Type ret_type):
    """The type of a call of a function that returns `ret_type`."""
    return VOID if ret_type is None else Var("result", ret_type).dtype


cdef bint is_implied_root(BlockRealize realize) except -1:
    cdef Block block = realize.block
    return (
        block.name_hint == "root" and realize.predicate is TRUE and block.init is None
        and block.declared_reads is None and block.declared_writes is None
        and not block.match_buffers and not block.annotations
        and (len(block.alloc_buffers) > 0 or needs_root_block(block.body))
    )


cdef bint is_static(Buffer buffer) except -1:
    return has_own_pointer(buffer) and not any([
        (<Expr>part).depth > 1 or (<Expr>part).tag == VAR
        for part in (*buffer.shape, *buffer.strides, buffer.elem_offset)
    ])


cdef class Printer(StmtPrinter):
    cdef str module_name

    def __init__(self, set underlined, str module_name=None):
        self.underlined = underlined
        self.module_name = module_name

    cdef reset(self):
        StmtPrinter.reset(self)
        self.live.add(self.module_name)
        self.ever_used.add(self.module_name)

    cdef declare_hoisted(self):
        for var in list(self.hoisted):
            self.variable(var)

    def fragment(self, item):
        """The lines of anything but a function."""
        self.is_fragment = self.needs_retry = True
        while self.needs_retry:
            self.reset()
            self.declare_hoisted()
            if isinstance(item, Stmt):
                self.body(item)
            elif isinstance(item, MatchBufferRegion):
                self.match(item)
            else:
                self.emit(self.region(item) if isinstance(item, BufferRegion) else self.value(item))
        return self.close()

    def function(self, PrimFunc func, str name, str spelling):
        """The lines of a function, called `name`, under the identifier `spelling`."""
        options = [] if "global_symbol" in func.attrs else ["private=True"]
        if name != spelling:
            options.append(f"name={quoted(name)}")
        if needs_root_block(func.body):
            options.append("root_block=False")
        attrs = dict(func.attrs)
        if isinstance(attrs.get("global_symbol"), str) and attrs["global_symbol"] == name:
            del attrs["global_symbol"]
        self.needs_retry = True
        while self.needs_retry:
            self.reset()
            parameters = self.signature(func, attrs)
            self.function_body(func.body)
        returns = "" if func.ret_type is None else f" -> {type_text(func.ret_type)}"
        return [
            f"@T.prim_func({', '.join(options)})" if options else "@T.prim_func",
            f"def {spelling}({parameters}){returns}:",
            self.declarations + self.close(),
        ]

    cdef str signature(self, PrimFunc func, dict attrs):
        """The parameter list. Buffers that do not fit in it are matched in the body."""
        cdef list parameters = [], matched = []
        cdef Var param
        cdef Buffer buffer
        for param, buffer in zip(func.params, func.param_buffers):
            if (
                buffer is not None and is_static(buffer) and param.type_annotation is None
                and param not in self.hoisted and buffer.data not in self.hoisted
                and buffer.data not in self.names and buffer.data is not param
            ):
                arguments = self.buffer_arguments(buffer, MATCHES, True)
                parameters.append(f"{self.define_buffer(buffer)}: T.Buffer({arguments})")
                self.closed.add(param)  # so that a use of it brings it back
                continue
            name = self.define(param, False)
            annotation = type_text(param.type_annotation or param.dtype)
            if isinstance(param, SizeVar):
                annotation += "(is_size_var=True)"
            parameters.append(f"{name}: {annotation}")
            if buffer is not None:
                matched.append((name, buffer))
        self.declare_hoisted()
        if attrs:
            self.emit(f"T.func_attr({self.value(attrs)})")
        for name, buffer in matched:
            arguments = self.buffer_arguments(buffer, MATCHES)
            self.emit(f"{self.define_buffer(buffer)} = T.match_buffer({name}, {arguments})")
        return ", ".join(parameters)

    cdef function_body(self, Stmt body):
        if body.tag != BLOCK_REALIZE or (<BlockRealize>body).block.iter_vars:
            return self.body(body)
        cdef BlockRealize root = <BlockRealize>body
        if not is_implied_root(root):
            return self.block(root.block, root, True)
        self.line('# with T.block("root"):', root)
        self.block_buffers(root.block)
        self.body(root.block.body)


cdef list run(method, root, tuple arguments):
    if isinstance(root, Node) and needs_deep_stack(<Node>root):
        return run_on_deep_stack(method, (root, *arguments))
    return method(root, *arguments)


cdef list module_lines(module, str class_name, set underlined, set identifiers):
    cdef dict spellings = {}, callees = {}
    cdef set taken = {name for name in module if identifier(name) == name}
    for name, func in module.named_functions():
        spelling = identifier(name)
        if spelling == name:
            callees[GlobalVar(name)] = f"{class_name}.{name}", result_dtype(func.ret_type)
        while spelling != name and spelling in taken:
            spelling += "_"
        taken.add(spelling)
        spellings[name] = spelling
    cdef Printer printer = Printer(underlined, class_name)
    cdef list lines = []
    if module.attrs:
        lines += [f"I.module_attrs({printer.fragment(module.attrs)[-1]})", ""]
    for name, func in module.named_functions():
        printer = Printer(underlined, class_name)
        printer.callees = callees
        lines += [*run(printer.function, func, (name, spellings[name])), ""]
        identifiers |= printer.ever_used
    return ["@I.ir_module", f"class {class_name}:", lines[:-1] or ["pass"]]


cdef class Page:
    """Indents nested lines. What lies too deep for Python moves out, into a macro."""

    cdef list text, moved
    cdef set identifiers
    cdef Py_ssize_t count

    cdef str document(self, list lines, set identifiers):
        self.identifiers, self.moved = identifiers, [lines]
        cdef list sections = []
        while len(sections) < len(self.moved):
            self.text = []
            self.add(self.moved[len(sections)], 0)
            sections.append("\n".join(self.text))
        return "\n\n".join(reversed(sections))

    cdef add(self, list lines, int depth):
        cdef str indent = "    " * depth
        if depth > MAX_INDENT:
            self.count += 1
            name = f"nested_{self.count}"
            while name in self.identifiers:
                name += "_"
            self.moved.append(["@T.macro(hygienic=False)", f"def {name}():", lines])
            self.text.append(f"{indent}{name}()")
            return
        for line in lines:
            if type(line) is list:
                self.add(<list>line, depth + 1)
            else:
                self.text.append(indent + <str>line if line else "")


def print_document(root, str name, set underlined):
    cdef set identifiers = set()
    cdef Printer printer = Printer(underlined)
    cdef str imports = "# from tensorir.script import ir as I, tir as T\n\n"
    if isinstance(root, IRModule):
        class_name = identifier(name or "Module")
        lines = module_lines(root, class_name, underlined, identifiers)
        return imports + Page().document(lines, identifiers | {class_name})
    if isinstance(root, PrimFunc):
        symbol = root.attrs.get("global_symbol")
        name = identifier(name or (symbol if isinstance(symbol, str) else "main"))
        lines = run(printer.function, root, (name, name))
        return imports + Page().document(lines, printer.ever_used | {name})
    if not isinstance(root, Node):
        raise IRTypeError(f"only IR can be printed as a script, not {type(root).__name__}")
    return Page().document(run(printer.fragment, root, ()), printer.ever_used)
