"""`python -m linmem_book`, the same as the `linmem` command."""

from linmem_book.cli import main

if __name__ == "__main__":
    raise SystemExit(main())
