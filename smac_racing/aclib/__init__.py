"""The text formats of AClib, SMAC and ParamILS."""
