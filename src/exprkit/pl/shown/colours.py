"""The colours of all plots."""

#: Okabe and Ito's colours, which readers with colour blindness can tell apart, and a few more.
PALETTE = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#6A3D9A", "#000000", "#999933", "#882255")
DOWN, UP = PALETTE[:2]
MUTED = "#B0B0B0"
#: The deepest shade of a cell that holds dark text.
TINT = "#7DB9DE"
INK = "#1C2630"
#: When the colours run out, the shape of the points changes. These are Plotly's names, with matplotlib's.
SHAPES = {"circle": "o", "triangle-up": "^", "square": "s", "diamond": "D", "triangle-down": "v"}


def colour(index: int) -> str:
    """The colour of the class, cluster or method at this position."""
    return PALETTE[index % len(PALETTE)]


def shape(index: int) -> str:
    """The one of `SHAPES` for the class at this position."""
    return list(SHAPES)[index // len(PALETTE) % len(SHAPES)]
