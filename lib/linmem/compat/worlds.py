"""The first release's `linmem.worlds`."""

from linmem.model.worlds import *
