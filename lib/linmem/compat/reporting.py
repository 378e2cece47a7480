"""The first release's `linmem.reporting`."""

from linmem.analysis.reporting import *
