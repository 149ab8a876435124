"""Tuners on models of recorded solver runs. See docs/benchmarks/arenas.md."""
