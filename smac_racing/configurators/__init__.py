"""The configurators that need no plugin of their own, and what configurators share."""
