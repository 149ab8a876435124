"""ParamILS as a configurator."""
