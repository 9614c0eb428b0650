"""One module for each format that is written. `exprkit.io.registry` lists them."""
