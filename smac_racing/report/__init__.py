"""The HTML report, made from the store alone."""
