"""Assignment and transport: the choice of algorithm, results and their certificates."""
