"""Integer reasoning: the canonical index form, bounds, proofs and simplification."""
