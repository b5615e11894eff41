"""Numerical tools that several topics share."""
