"""Filters and networks behind one interface. The public names are exported by `linmem`."""
