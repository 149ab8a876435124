"""Programs that start with every run of a solver, so they import little."""
