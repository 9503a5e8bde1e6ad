"""Each takes a `Problem` to a simpler one with the way back, or returns None if it does not apply."""
