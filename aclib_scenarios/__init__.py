"""Scenarios that `smac-racing init` writes. Wrappers import this on every run: keep it empty."""
