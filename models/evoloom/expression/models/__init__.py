"""The catalogue's expression models. Their mathematics is in the package above."""
