"""The models of a run of `mice`, from its methods, predictor matrix, blocks and formulas."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd

from exprkit.core.arrays import Bools, Floats
from exprkit.errors import InputError, quote_some
from exprkit.r import _mice_arguments as arguments
from exprkit.r._expressions import evaluate, look_up
from exprkit.r._mice_table import TEXT, MiceTable
from exprkit.r._model_matrix import FUNCTIONS, INTERCEPT, Model, names_in


@dataclass(frozen=True)
class FormulaDesign:
    """The predictors of a formula, built anew from the current values."""

    table: MiceTable
    formula: str

    def design(self, values: Floats) -> pd.DataFrame:
        """Rows x predictors, with NaN in the rows that have a gap."""
        model = Model.read(self.formula, self.table.decode(values.copy()).reset_index(drop=True))
        design = model.matrix(model.complete_rows()).reindex(model.samples)
        return design.drop(columns=INTERCEPT, errors="ignore")

    def __call__(self, values: Floats) -> Floats:
        return self.design(values).to_numpy(dtype=np.float64)


@dataclass(frozen=True)
class PassiveRule:
    """A column as a function of others. The expression sees only the rows to impute."""

    table: MiceTable
    column: int
    rows: Bools
    expression: str

    def __call__(self, values: Floats) -> Floats:
        frame = self.table.decode(values.copy())[self.rows]
        with np.errstate(all="ignore"):
            found = evaluate(self.expression, {str(name): column for name, column in frame.items()}, FUNCTIONS)
        if np.shape(found) not in ((), (len(frame),)):
            raise InputError(f"The passive method {self.expression!r} must give one value for each row.")
        fills = self.table.numbers(self.column, pd.DataFrame({frame.columns[self.column]: found}, frame.index))[0]
        if np.isinf(fills).any():
            raise InputError(f"The passive method {self.expression!r} gives an infinite value.")
        return fills


def _named(given: Any, members: list[list[int]], names: pd.Index, prefix: str) -> dict[Any, list[int]]:
    """The blocks by name: the key of a dict, else that of the only column, else the prefix and a count."""
    everyone = pd.Index([j for block in members for j in block])
    if not members or not all(members):
        raise InputError("Give at least one block or formula, each with a column to impute.")
    if everyone.has_duplicates:
        raise InputError(f"{quote_some(names[everyone[everyone.duplicated()]])} must be in one block or formula only.")
    if isinstance(given, Mapping):
        return dict(zip(given, members, strict=True))
    counts = np.cumsum([len(block) > 1 for block in members])
    return {f"{prefix}{n}" if block[1:] else names[block[0]]: block for n, block in zip(counts, members, strict=True)}


def _entries(given: Any) -> list[Any]:
    if isinstance(given, Mapping):
        return list(given.values())
    return list(given) if pd.api.types.is_list_like(given) else [given]


def _read_formulas(formulas: Any, names: pd.Index) -> tuple[dict[Any, list[int]], dict[int, str]]:
    """The blocks, and a formula for each of their columns, in which its fellows predict too."""
    position = {str(name): j for j, name in enumerate(names)}
    members = []
    by_column = {}
    for formula in _entries(formulas):
        if not isinstance(formula, str) or formula.count("~") != 1:
            raise InputError(f"A formula is text with one tilde, such as 'bmi ~ age + sex'; got {formula!r}.")
        left, _, right = formula.partition("~")
        members.append([look_up(name.strip().strip("`"), position, "column") for name in left.split("+")])
        for j in members[-1]:
            fellows = "".join(f" + `{names[other]}`" for other in members[-1] if other != j)
            by_column[j] = f"{left} ~ {right}{fellows} - `{names[j]}`"
    return _named(formulas, members, names, "F"), by_column


def _predictors_in(formulas: Mapping[int, str], names: pd.Index) -> Bools:
    predictors = np.zeros((len(names), len(names)), dtype=bool)
    for j, formula in formulas.items():
        used = names_in(formula.partition("~")[2])
        predictors[j] = "." in used or names.astype(str).isin(used)
    return predictors


def _block_methods(method: Any, defaults: list[str], blocks: Mapping[Any, list[int]]) -> list[str]:
    common = [defaults[block[0]] if len({defaults[j] for j in block}) == 1 else "pmm" for block in blocks.values()]
    return arguments.methods_by_column(method, common, pd.Index(list(blocks)))


@dataclass(frozen=True)
class Models:
    """What is imputed from what, column by column."""

    methods: list[str]
    predictors: Bools
    visits: list[int]
    designs: dict[int, FormulaDesign]
    passive: dict[int, PassiveRule]
    #: R looks for constant and collinear columns only if each column is a block.
    screened: bool
    #: The other columns have no cells to impute.
    in_blocks: Bools

    @classmethod
    def read(cls, table: MiceTable, cells: Bools, given: Mapping[str, Any], defaults: Sequence[str]) -> Self:
        """Read mice's method, predictorMatrix, blocks, formulas, visitSequence and maxit from ``given``."""
        names, sequence = table.frame.columns, given["visitSequence"]
        blocks = {name: [j] for j, name in enumerate(names)}
        formulas: dict[int, str] = {}
        if given["formulas"] is not None:
            if given["blocks"] is not None or given["predictorMatrix"] is not None:
                raise InputError("formulas state the blocks and the predictors. Leave out blocks and predictorMatrix.")
            blocks, formulas = _read_formulas(given["formulas"], names)
        elif given["blocks"] is not None:
            listed = [block if pd.api.types.is_list_like(block) else [block] for block in _entries(given["blocks"])]
            blocks = _named(given["blocks"], [arguments.positions("blocks", b, names) for b in listed], names, "B")
        members = list(blocks.values())
        block_names = pd.Index(list(blocks))

        by_block = _block_methods(given["method"], arguments.default_methods(table, defaults), blocks)
        allowed = arguments.predictor_flags(given["predictorMatrix"], block_names, names)
        methods = [""] * len(names)
        predictors = np.zeros((len(names), len(names)), dtype=bool)
        for block, method, row in zip(members, by_block, allowed, strict=True):
            predictors[block] = row
            for j in (j for j in block if cells[:, j].any() and table.kinds[j] != TEXT):
                arguments.check_method(method, table, j)
                methods[j] = method
        predictors = _predictors_in(formulas, names) if formulas else predictors
        np.fill_diagonal(predictors, False)

        order = arguments.visiting_order(sequence, block_names, np.array([cells[:, block].sum() for block in members]))
        if sequence is None:
            order.sort(key=lambda block: str(by_block[block]).startswith("~"))
        visits = [j for block in order for j in members[block]]
        if isinstance(sequence, str) and sequence == "monotone" and given["maxit"] == 1 and len(blocks) == len(names):
            turn = np.argsort(visits)
            predictors &= turn[:, None] > turn

        passive = {j: PassiveRule(table, j, cells[:, j], how[1:]) for j, how in enumerate(methods) if how[:1] == "~"}
        designs = {j: FormulaDesign(table, formula) for j, formula in formulas.items() if j not in passive}
        in_blocks = np.isin(np.arange(len(names)), np.concatenate(members))
        return cls(methods, predictors, visits, designs, passive, len(blocks) == len(names), in_blocks)
