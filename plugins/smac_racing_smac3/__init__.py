"""Ordered racing for SMAC3."""
