"""How many numbers the data really has: rules and dimension."""
