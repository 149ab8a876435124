"""One solver under limits, with all its child processes."""
