"""The code inside a supervisor process.

It also runs outside this package, under `python -I -S`, to start fast and stay small. So it imports
only the standard library, and its own modules only relatively.
"""
