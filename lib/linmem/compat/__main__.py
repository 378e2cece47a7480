"""`python -m linmem`, the same as the `linmem` command."""

from linmem_book.cli import main

raise SystemExit(main())
