"""Runs solvers. Nothing else starts a process."""
