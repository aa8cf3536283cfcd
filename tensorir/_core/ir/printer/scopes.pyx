"""The printer's nested scopes: the lines of each, and a unique identifier for everything named.

A variable is normally named by the statement that binds it. One that Python's scoping cannot
express (it is free, is used outside its binding, or is bound twice) is *hoisted*: declared at the
top as `n = T.int32()`. If it was printed before that came to light, the printer starts again.
"""

from tensorir._core.ir.nodes cimport PointerType, PrimType, SizeVar

import keyword
import unicodedata

cdef frozenset RESERVED = frozenset([*keyword.kwlist, "T", "I", "range", "float", "__debug__"])


cpdef str identifier(str hint):
    """The nearest thing to `hint` that a script may use as a name."""
    if not (hint.isascii() and hint.isidentifier()):
        hint = "".join([
            letter if ("_" + letter).isidentifier() else "_"
            for letter in unicodedata.normalize("NFKC", hint)  # as Python does when it reads one
        ])
        if not hint.isidentifier():
            hint = unicodedata.normalize("NFKC", "v" + hint)
    return hint + "_" if hint in RESERVED else hint


cpdef str quoted(str text):
    cdef str literal = repr(text)
    if literal[0] == '"':
        return literal
    return '"' + literal[1:-1].replace('"', '\\"') + '"'


cdef str type_text(annotation):
    """A Type or a dtype, as an annotation."""
    if not isinstance(annotation, PointerType):
        return f"T.{annotation.dtype if isinstance(annotation, PrimType) else annotation}"
    element = annotation.element_type
    target = f'"{element.dtype}"' if isinstance(element, PrimType) else type_text(element)
    return f"T.handle({target}, {quoted(annotation.storage_scope)})"


cdef Name first_free(str hint, set taken, dict next_suffix):
    cdef Name name = Name.__new__(Name)
    name.stem = identifier(hint)
    name.suffix = next_suffix.get(name.stem, 0)
    while True:
        name.text = f"{name.stem}_{name.suffix}" if name.suffix else name.stem
        if name.text not in taken:
            next_suffix[name.stem] = name.suffix
            return name
        name.suffix += 1


cdef str enter(Scopes self, key, Name name, Py_ssize_t level):
    name.level = level
    self.names[key] = name
    self.live.add(name.text)
    self.ever_used.add(name.text)
    (<Scope>self.stack[level]).named.append(key)
    return name.text


cdef class Scopes:
    def __cinit__(self):
        self.hoisted = {}

    cdef reset(self):
        """Forgets all but what is hoisted, and opens the outermost scope."""
        self.stack, self.declarations = [], []
        self.names, self.next_suffix, self.next_unused_suffix = {}, {}, {}
        self.live, self.ever_used, self.closed = set(), set(), set()
        self.needs_retry = False
        self.open()

    cdef open(self):
        cdef Scope scope = Scope.__new__(Scope)
        scope.lines, scope.named = [], []
        self.stack.append(scope)

    cdef list close(self):
        """Frees the names of the innermost scope, and returns its lines."""
        cdef Scope scope = self.stack.pop()
        cdef Name name
        for key in scope.named:
            name = self.names.pop(key)
            self.closed.add(key)
            self.live.discard(name.text)
            if name.suffix < self.next_suffix.get(name.stem, 0):
                self.next_suffix[name.stem] = name.suffix
        return scope.lines

    cdef emit(self, line):
        (<Scope>self.stack[-1]).lines.append(line)

    cdef str use(self, Name name):
        self.level = max(self.level, name.level)
        return name.text

    cdef str name(self, key, str hint):
        """The name of `key`, made in the innermost scope if it has none."""
        if key in self.names:
            return (<Name>self.names[key]).text
        return enter(self, key, first_free(hint, self.live, self.next_suffix), len(self.stack) - 1)

    cdef str name_outside(self, key, str hint, Py_ssize_t level, str value):
        """Names `key` in an outer scope, and there assigns it `value`, unless that is None.

        A statement's lines are emitted after its body is printed, so the assignment precedes it.
        """
        text = enter(self, key, first_free(hint, self.ever_used, self.next_unused_suffix), level)
        if value is not None:
            (<Scope>self.stack[level]).lines.append(f"{text} = {value}")
        return text

    cdef str variable(self, Var var):
        known = self.names.get(var)
        if known is not None:
            return self.use(<Name>known)
        if var in self.closed:
            self.hoist(var)
        self.hoisted[var] = None
        text = self.name_outside(var, var.name, 0, None)
        if var.type_annotation is not None:
            self.declarations.append(f"{text} = {type_text(var.type_annotation)}")
        else:
            options = "is_size_var=True" if isinstance(var, SizeVar) else ""
            self.declarations.append(f"{text} = T.{var.dtype}({options})")
        return text

    cdef str define(self, Var var, bint may_repeat):
        """The name under which a statement binds `var`."""
        if not self.is_new(var, may_repeat):
            self.hoist(var)
        return self.name(var, var.name)

    cdef bint is_new(self, Var var, bint may_repeat) except -1:
        """Whether parsing may make a fresh variable for this binding of `var`.

        Structural equality lets sibling loops, lets, blocks and allocations repeat a variable.
        """
        return var not in self.names and (may_repeat or var not in self.closed)

    cdef alias(self, Var var, str path):
        """Lets `var` be reached through the buffer that defines it."""
        cdef Name name = Name.__new__(Name)
        name.text = path
        enter(self, var, name, len(self.stack) - 1)

    cdef hoist(self, Var var):
        if var not in self.hoisted:
            self.hoisted[var] = None
            self.needs_retry = True
