"""One module per R tool: each runs it in both languages on the same bits, and accounts for every difference."""
