"""The functions and types of `T`, by topic."""
