"""Knot Resolver and Knot DNS."""
