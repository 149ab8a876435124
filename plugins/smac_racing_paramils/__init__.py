"""ParamILS: our own BasicILS and FocusedILS, and an adapter for the original in Ruby."""

from smac_racing_paramils.local_search import paramils
from smac_racing_paramils.ruby import paramils_ruby

__all__ = ["paramils", "paramils_ruby"]
