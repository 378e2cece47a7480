"""The first release's `linmem.filtering`."""

from linmem.analysis.filtering import *
