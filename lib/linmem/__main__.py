"""`python -m linmem`, the same as the `linmem` command."""

from linmem.cli import main

raise SystemExit(main())
