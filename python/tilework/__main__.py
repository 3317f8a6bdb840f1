"""`python -m tilework`."""

from tilework.cli import main

raise SystemExit(main())
