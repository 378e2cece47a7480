"""The first release's `linmem.experiments.cluster`."""

from linmem.runs.cluster import each
