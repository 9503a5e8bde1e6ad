"""Benchmarks of dimension."""

TABLES = {}
