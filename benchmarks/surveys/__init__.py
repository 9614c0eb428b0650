"""Tables of exprkit alone: each module has a ``run`` that prints one."""
