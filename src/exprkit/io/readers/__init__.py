"""One module for each format that is read. `exprkit.io.registry` lists them."""
