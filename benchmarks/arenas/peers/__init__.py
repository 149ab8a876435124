"""Other tuners, each as a configurator of a `Search`."""
