"""Questions asked of statements: accesses, regions, dependence, well-formedness."""
