"""The algorithms. Each takes a `Problem` to a `Solution`, or returns None if it gives up."""
