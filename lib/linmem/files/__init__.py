"""Users' files in, and tables and weights out."""

from linmem.files.places import sources, store, write

__all__ = ["sources", "store", "write"]
