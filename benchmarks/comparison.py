"""Benchmarks of comparison."""

TABLES = {}
