"""BIND 9.18, whose `named` is both a resolver and a server."""
