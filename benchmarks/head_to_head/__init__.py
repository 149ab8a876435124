"""Whole jobs: against other tuners, and with single features turned off."""
