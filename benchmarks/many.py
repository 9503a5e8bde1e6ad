"""Benchmarks of pairwise."""

TABLES = {}
