"""The validated model, its backbone, and the named worlds."""
