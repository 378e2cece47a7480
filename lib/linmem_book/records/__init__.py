"""Records: what a long run found, as a small text file that the book can show without running."""
