"""Solvers that a scenario can name with the key `solver`."""
