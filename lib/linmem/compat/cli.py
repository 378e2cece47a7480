"""The first release's `linmem.cli`."""

from linmem_book.cli import main
