# Intervals of mathematical integers. The two ends of int64 stand for the infinities.

from libc.limits cimport LLONG_MAX, LLONG_MIN

from tensorir._core.ir.dtype cimport DataType

cdef extern from *:
    const long long MINUS_INFINITY "LLONG_MIN"
    const long long PLUS_INFINITY "LLONG_MAX"
    bint add_overflows "__builtin_add_overflow"(long long, long long, long long*) nogil
    bint mul_overflows "__builtin_mul_overflow"(long long, long long, long long*) nogil


cdef struct Interval:
    long long low
    long long high


cdef inline Interval everything() noexcept:
    return Interval(MINUS_INFINITY, PLUS_INFINITY)


cdef inline Interval range_of_type(DataType dtype) noexcept:
    return Interval(dtype.lowest, dtype.highest)


cdef inline bint is_finite(long long end) noexcept:
    return end != LLONG_MIN and end != LLONG_MAX


cdef inline bint fits(Interval a, DataType dtype) noexcept:
    return is_finite(a.low) and is_finite(a.high) and (
        dtype.lowest <= a.low and a.high <= dtype.highest
    )


cdef inline Interval intersection(Interval a, Interval b) noexcept:
    return Interval(max(a.low, b.low), min(a.high, b.high))


cdef inline Interval hull(Interval a, Interval b) noexcept:
    return Interval(min(a.low, b.low), max(a.high, b.high))


cdef inline Interval rounded_out(long long low, long long high) noexcept:
    """An end that saturated on the wrong side is still a valid bound one step in."""
    return Interval(min(low, LLONG_MAX - 1), max(high, LLONG_MIN + 1))


cdef inline long long add_ends(long long a, long long b, long long unbounded) noexcept:
    cdef long long total
    if a == unbounded or b == unbounded:
        return unbounded
    if add_overflows(a, b, &total):
        return LLONG_MAX if a > 0 else LLONG_MIN
    return total


cdef inline long long multiply_ends(long long a, long long b) noexcept:
    cdef long long product
    if a == 0 or b == 0:
        return 0
    if not is_finite(a) or not is_finite(b) or mul_overflows(a, b, &product):
        return LLONG_MAX if (a > 0) == (b > 0) else LLONG_MIN
    return product


cdef inline Interval plus(Interval a, Interval b) noexcept:
    return rounded_out(add_ends(a.low, b.low, LLONG_MIN), add_ends(a.high, b.high, LLONG_MAX))


cdef inline Interval times(Interval a, Interval b) noexcept:
    cdef long long p = multiply_ends(a.low, b.low), q = multiply_ends(a.low, b.high)
    cdef long long r = multiply_ends(a.high, b.low), s = multiply_ends(a.high, b.high)
    return rounded_out(min(p, q, r, s), max(p, q, r, s))


cdef inline long long floor_divide(long long a, long long positive) noexcept:
    return a // positive if is_finite(a) else a


cdef inline Interval magnitudes_up_to(Interval a) noexcept:
    return hull(a, times(a, Interval(-1, -1)))


cdef inline Interval floor_quotients(Interval a, Interval b) noexcept:
    if b.low < 0:
        return magnitudes_up_to(a)
    cdef long long least = max(b.low, 1), most = max(b.high, 1)  # a zero divisor gives no value
    return Interval(
        floor_divide(a.low, least if a.low < 0 else most),
        floor_divide(a.high, most if a.high < 0 else least),
    )


cdef inline Interval floor_remainders(Interval a, Interval b) noexcept:
    cdef long long high = max(add_ends(b.high, -1, LLONG_MAX), 0)
    if b.low < 0:
        return Interval(add_ends(b.low, 1, LLONG_MIN), high)
    return Interval(0, min(high, a.high) if a.low >= 0 else high)
