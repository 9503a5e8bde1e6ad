"""The codec of tables, and the model that is built on it."""
