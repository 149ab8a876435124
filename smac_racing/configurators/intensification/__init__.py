"""How challengers are compared with an incumbent."""
