"""Parameter spaces: their conditions and forbidden clauses, and fast work on their vectors."""

from smac_racing.space.parameter import Parameter
from smac_racing.space.space import Space

__all__ = ["Parameter", "Space"]
