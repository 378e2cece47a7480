"""The first release's `linmem.environment`."""

from linmem.model.environment import *
