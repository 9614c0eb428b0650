"""A tree as Weka prints it."""

import math
from collections.abc import Mapping, Sequence
from decimal import ROUND_HALF_UP, Context, Decimal

from exprkit.core.arrays import Names
from exprkit.core.c45.tolerance import EPS
from exprkit.core.c45.tree import EACH_LEVEL, LEAF, ONE_LEVEL, Tree

_ANY_DOUBLE = Context(prec=800, rounding=ROUND_HALF_UP)


def fixed(value: float, decimals: int) -> str:
    """Exactly this many decimals, with halves rounded up."""
    if not math.isfinite(value):
        return "NaN" if math.isnan(value) else "-" * (value < 0) + "Infinity"
    # Java pads the shortest digits with zeros if they fit, and otherwise rounds the exact binary value.
    shortest = Decimal(repr(float(value)))
    number = shortest if int(shortest.as_tuple().exponent) >= -decimals else Decimal(value)
    return f"{number.quantize(Decimal(1).scaleb(-decimals), context=_ANY_DOUBLE):f}"


def trimmed(value: float, decimals: int) -> str:
    """At most this many decimals, without trailing zeros."""
    text = fixed(value, decimals)
    return text.rstrip("0").rstrip(".") if "." in text else text


def java_double(value: float) -> str:
    """The shortest digits that identify the number, with an exponent outside [1e-3, 1e7)."""
    if value == 0 or 1e-3 <= abs(value) < 1e7:
        return repr(float(value))
    number = Decimal(repr(abs(float(value))))
    digits = "".join(map(str, number.as_tuple().digits)).rstrip("0")
    return f"{'-' * bool(value < 0)}{digits[0]}.{digits[1:] or 0}E{number.adjusted()}"


def _count(weight: float) -> str:
    return java_double(math.floor(100 * weight + 0.5) / 100)


def leaf_text(tree: Tree, node: int, class_names: Names) -> str:
    """``class (weight)`` or ``class (weight/errors)``."""
    errors = f"/{_count(tree.branch_errors[node])}" if tree.branch_errors[node] > EPS else ""
    return f"{class_names[tree.label[node]]} ({_count(tree.branch_weight[node])}{errors})"


def branch_texts(
    tree: Tree, node: int, levels: Mapping[int, Sequence[str]] | None = None, *, binary_splits: bool = False
) -> list[str]:
    """The condition of each branch of a node, such as ``<= 0.6``. ``levels`` names those of categorical attributes."""
    threshold = float(tree.threshold[node])
    if tree.test[node] in (EACH_LEVEL, ONE_LEVEL):
        names = (levels or {})[int(tree.feature[node])]
        if tree.test[node] == EACH_LEVEL:
            return [f"= {name}" for name in names]
        return [f"= {names[int(threshold)]}", f"!= {names[int(threshold)]}"]
    number = java_double(threshold) if binary_splits else trimmed(threshold, int(tree.decimals[node]))
    return [f"<= {number}", f"> {number}"]


def tree_text(
    tree: Tree,
    feature_names: Names,
    class_names: Names,
    levels: Mapping[int, Sequence[str]] | None = None,
    *,
    pruned: bool = True,
    binary_splits: bool = False,
) -> str:
    """The whole printout, with its heading and counts."""
    lines = [f"J48 {'pruned' if pruned else 'unpruned'} tree", "-" * 18]
    pending = [(0, 0, "")]
    while pending:
        node, depth, line = pending.pop()
        if tree.test[node] == LEAF:
            lines.append(f"{line}: {leaf_text(tree, node, class_names)}")
            continue
        lines.append(line)
        start = f"{'|   ' * depth}{feature_names[tree.feature[node]]}"
        conditions = zip(
            tree.children(node), branch_texts(tree, node, levels, binary_splits=binary_splits), strict=True
        )
        pending += reversed([(child, depth + 1, f"{start} {condition}") for child, condition in conditions])
    n_leaves = (tree.test == LEAF).sum()
    return "\n".join(
        [*lines, "", f"Number of Leaves  : \t{n_leaves}", "", f"Size of the tree : \t{tree.test.size}", ""]
    )
