"""How challengers are compared with an incumbent."""

from .doubling import SLACK, DoublingIntensifier, intensify
from .intensifier import MAX_PAIRS, Intensifier, Task

__all__ = ["MAX_PAIRS", "SLACK", "DoublingIntensifier", "Intensifier", "Task", "intensify"]
