"""The first release's `linmem.assessment`."""

from linmem.analysis.assessment import *
from linmem.analysis.assessment import FilterAssessment as Finding
