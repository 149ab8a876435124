"""The race loop and its elimination rules. No I/O."""
