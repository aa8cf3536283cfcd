"""The compiler proper, in Cython. Users import the public faces: ir, tir and arith."""
