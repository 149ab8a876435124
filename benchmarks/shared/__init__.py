"""Surrogate targets and peers that several benchmarks use."""
