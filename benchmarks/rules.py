"""Benchmarks of rules."""

TABLES = {}
