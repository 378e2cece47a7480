"""The first release's `linmem.metrics`."""

from linmem.memory.losses import *
from linmem.train.evaluation import *
