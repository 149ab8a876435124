"""Scenarios that `smac-racing init` can create."""
