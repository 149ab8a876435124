"""The search of a job that names no protocol."""
