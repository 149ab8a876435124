"""Commands and Python functions as targets."""
