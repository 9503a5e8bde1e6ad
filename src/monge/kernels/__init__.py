"""Compiled loops: arrays in, arrays out. They validate nothing and choose nothing."""
