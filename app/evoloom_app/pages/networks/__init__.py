"""Pages on gene networks."""
