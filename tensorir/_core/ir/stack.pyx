"""Lets recursion over deep IR run whatever the caller's stack: it moves to a thread with a big one.

Nodes know their depth, so the move happens once, at the root, and shallow IR never pays for it.
"""

import contextvars

from tensorir._core.errors import AllocationError

cdef extern from "<pthread.h>" nogil:
    """
    static _Thread_local int is_deep = 0;
    """
    int is_deep
    ctypedef struct pthread_attr_t:
        pass
    ctypedef struct pthread_t:
        pass
    int pthread_attr_init(pthread_attr_t*)
    int pthread_attr_setstacksize(pthread_attr_t*, size_t)
    int pthread_attr_destroy(pthread_attr_t*)
    int pthread_create(pthread_t*, pthread_attr_t*, void* (*)(void*) noexcept nogil, void*)
    int pthread_join(pthread_t, void**)

cdef size_t STACK_BYTES = 256 << 20  # address space only: 13 KB for each level of the deepest IR


cdef class Job:
    cdef object context, function, args, result, error


cdef void* work(void* argument) noexcept nogil:
    global is_deep
    is_deep = 1
    with gil:
        try:
            (<Job>argument).result = (<Job>argument).context.run(
                (<Job>argument).function, *(<Job>argument).args
            )
        except BaseException as error:
            (<Job>argument).error = error
    return NULL


cdef bint on_deep_stack() noexcept:
    return is_deep


cpdef object run_on_deep_stack(object function, tuple args):
    if is_deep:
        return function(*args)
    cdef Job job = Job()
    job.context, job.function, job.args = contextvars.copy_context(), function, args
    cdef pthread_attr_t attributes
    cdef pthread_t thread
    cdef int status
    with nogil:
        pthread_attr_init(&attributes)
        pthread_attr_setstacksize(&attributes, STACK_BYTES)
        status = pthread_create(&thread, &attributes, work, <void*>job)
        if status == 0:
            pthread_join(thread, NULL)
        pthread_attr_destroy(&attributes)
    if status != 0:
        raise AllocationError("could not start a thread with a stack large enough for this IR")
    if job.error is not None:
        raise job.error
    return job.result
