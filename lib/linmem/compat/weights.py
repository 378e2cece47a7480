"""The first release's `linmem.weights`."""

from linmem.files.weights import *
