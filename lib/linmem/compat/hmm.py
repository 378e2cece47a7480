"""The first release's `linmem.hmm`."""

from linmem.model.hmm import *
