from tensorir._core.arith.linear cimport Linear


cdef struct Congruence:  # modulus * k + residue for some k; a constant has modulus 0
    long long modulus
    long long residue


cdef Congruence congruence_of(Linear linear) except *
