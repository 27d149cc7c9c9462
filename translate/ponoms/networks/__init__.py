"""Generators, discriminators and frozen feature networks."""
