"""The first release's `linmem.prose`."""

from linmem_book.prose import *
