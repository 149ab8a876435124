"""From requested runs to their costs."""
