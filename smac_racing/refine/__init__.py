"""Refinement: improves one configuration by experiments that reach the intermediate instances."""
