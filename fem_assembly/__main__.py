"""`python -m fem_assembly`."""

from .cli import main

raise SystemExit(main())
