"""What experiments do with the runner's numbers: scoring, vectors, patching and statistics."""
