"""The report and its analyses of parameters."""
