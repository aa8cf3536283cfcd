"""Runs machine code without the GIL, and lets signals such as Ctrl-C stop it.

Python runs signal handlers only on the main thread, when that thread asks. So while it is in a
kernel, a timer sets `tensorir_interrupted` ten times a second, the kernel's loops poll, and the
poll asks. No handler of ours is installed, so none can be displaced by the host's.
"""

from cpython.exc cimport PyErr_CheckSignals
from libc.stdint cimport uintptr_t
from posix.unistd cimport usleep

import os
import threading

cdef extern from "runtime.c" nogil:
    int32_t tensorir_interrupted
    int32_t (*tensorir_interrupt_handler)() noexcept nogil
    int32_t tensorir_poll()
    int32_t tensorir_parallel_for(void* task, void* closure, int64_t count)
    int32_t tensorir_thread_count()
    int tensorir_start_thread(void* (*run)(void*) noexcept nogil, void* argument)
    void* tensorir_alloc(int64_t size)
    void tensorir_free(void* data)

cdef extern from "pythread.h" nogil:
    unsigned long PyThread_get_thread_ident()

cdef extern from "<pthread.h>" nogil:
    ctypedef struct pthread_mutex_t:
        pass
    ctypedef struct pthread_cond_t:
        pass
    int pthread_mutex_init(pthread_mutex_t*, void*)
    int pthread_mutex_lock(pthread_mutex_t*)
    int pthread_mutex_unlock(pthread_mutex_t*)
    int pthread_cond_init(pthread_cond_t*, void*)
    int pthread_cond_wait(pthread_cond_t*, pthread_mutex_t*)
    int pthread_cond_signal(pthread_cond_t*)

cdef extern from *:
    """
    #if defined(__OPTIMIZE__) && !defined(__SANITIZE_ADDRESS__)
    #define IS_RELEASE 1
    #else
    #define IS_RELEASE 0
    #endif
    """
    bint IS_RELEASE

cdef enum:
    TICK_MICROSECONDS = 100_000
    INTERRUPTED = -1

IS_RELEASE_BUILD = IS_RELEASE

# What the generated code links against.
SYMBOLS = {
    "tensorir_parallel_for": <uintptr_t>&tensorir_parallel_for,
    "tensorir_alloc": <uintptr_t>&tensorir_alloc,
    "tensorir_free": <uintptr_t>&tensorir_free,
    "tensorir_poll": <uintptr_t>&tensorir_poll,
    "tensorir_interrupted": <uintptr_t>&tensorir_interrupted,
}

cdef unsigned long main_thread
cdef pthread_mutex_t lock  # guards the rest, and every store to tensorir_interrupted
cdef pthread_cond_t kernel_started
cdef int watched_kernels  # more than one if a signal handler calls a kernel
cdef bint has_timer

cdef object interruption = None  # what a signal handler raised, until the kernel has returned


def thread_count():
    """The threads that a pool starts with: TENSORIR_NUM_THREADS, or the CPUs that we may use."""
    return tensorir_thread_count()


cdef void* tick(void* unused) noexcept nogil:
    global tensorir_interrupted
    while True:
        usleep(TICK_MICROSECONDS)
        pthread_mutex_lock(&lock)
        if watched_kernels:
            tensorir_interrupted = 1
        while not watched_kernels:
            pthread_cond_wait(&kernel_started, &lock)
        pthread_mutex_unlock(&lock)


cdef void watch(int change) noexcept nogil:
    global watched_kernels, has_timer, tensorir_interrupted
    pthread_mutex_lock(&lock)
    watched_kernels += change
    if tensorir_interrupted:  # kernels on other cores read it, so store only to change it
        tensorir_interrupted = 0
    if change > 0:
        has_timer = has_timer or tensorir_start_thread(tick, NULL) == 0
        pthread_cond_signal(&kernel_started)
    pthread_mutex_unlock(&lock)


cdef int32_t run_signal_handlers() noexcept nogil:
    global interruption
    if PyThread_get_thread_ident() != main_thread:
        return 0
    with gil:
        if interruption is None:
            try:
                PyErr_CheckSignals()
            except BaseException as error:
                interruption = error
        if interruption is not None:
            return INTERRUPTED  # and the flag stays up, so that the workers stop too
    watch(0)
    return 0


cdef int32_t run_interruptibly(Entry entry, int64_t* slots) noexcept:
    cdef bint is_main = PyThread_get_thread_ident() == main_thread
    cdef int32_t status
    with nogil:
        if is_main:
            watch(1)
        status = entry(slots)
        if is_main:
            watch(-1)
    return INTERRUPTED if is_main and interruption is not None else status


cdef object take_interruption():
    """The exception behind a negative status."""
    global interruption
    error, interruption = interruption, None
    return error


def _start_afresh():
    global main_thread, watched_kernels, has_timer, tensorir_interrupted, interruption
    main_thread = threading.main_thread().ident
    watched_kernels = has_timer = tensorir_interrupted = 0
    interruption = None
    pthread_mutex_init(&lock, NULL)
    pthread_cond_init(&kernel_started, NULL)


_start_afresh()
os.register_at_fork(after_in_child=_start_afresh)
tensorir_interrupt_handler = run_signal_handlers
