"""``python -m exprkit``."""

from exprkit.cli import main

main()
