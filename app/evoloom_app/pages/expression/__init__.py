"""Pages on the evolution of expression."""
