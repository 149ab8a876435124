"""The protocols that select a winner."""
