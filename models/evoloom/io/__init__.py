"""Readers, writers and the register of published data sets."""
