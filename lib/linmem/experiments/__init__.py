"""The book's experiments: a frozen config in, results out, and each run kept in the store."""
