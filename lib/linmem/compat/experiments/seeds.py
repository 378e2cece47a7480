"""The first release's `linmem.experiments.seeds`."""

from linmem import key_for as stream
