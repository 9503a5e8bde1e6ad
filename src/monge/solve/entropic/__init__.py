"""Entropic transport: the Gibbs kernel, the descent on its dual, and the lazy plan."""
