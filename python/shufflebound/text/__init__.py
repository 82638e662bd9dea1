"""How figures, names and claims are shown to people."""
