"""The configurators, against the tools whose methods they follow."""
