"""Views of results: terminal text, JSON, rows for CSV, and plots."""
