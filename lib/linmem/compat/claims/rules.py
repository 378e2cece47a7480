"""The first release's `linmem.claims.rules`."""

from linmem_book.claims.rules import published
