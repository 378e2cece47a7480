"""The first release's `linmem.claims`."""
