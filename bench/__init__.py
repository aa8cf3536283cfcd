"""Benchmarks against peers. `python -m bench` runs them; see docs/benchmarks.md."""
