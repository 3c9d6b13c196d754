"""Tilewright: a compiler for tile programs written in Python."""
