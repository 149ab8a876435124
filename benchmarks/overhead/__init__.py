"""What smac-racing costs besides the solver."""
