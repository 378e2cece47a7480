"""The first release's experiments, as its notebooks call them, on top of `linmem.sweep`."""
