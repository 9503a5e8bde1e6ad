"""Benchmarks of generation."""

TABLES = {}
