"""SMAC's method on plain arrays: a random forest, expected improvement and intensification."""
