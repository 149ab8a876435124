"""The method: calibrate, configure, select, test."""
