"""Tables: columns and frames, what their cells spell, and the Schema that says what each column is."""
