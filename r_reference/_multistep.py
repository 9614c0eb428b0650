"""The multistep decision tree, put together from samr, cor, dist, hclust, cutree, prcomp and RWeka's J48."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from exprkit.core.arrays import Floats, Ints
from exprkit.core.rng.stream import DEFAULT_SEED, Seed
from exprkit.errors import InputError
from exprkit.r.shared import numeric_matrix
from r_reference._session import call, seeded

_PIPELINE = """function(x, y, newdata, fdr, nperms, n_clusters, variance, min_leaf) {
  ids <- as.character(seq_len(nrow(x)))
  data <- list(x = x, y = as.integer(y), geneid = ids, genenames = ids, logged2 = TRUE)
  sam <- samr::samr(data, resp.type = if (nlevels(y) == 2) "Two class unpaired" else "Multiclass", nperms = nperms)
  table <- samr::samr.compute.siggenes.table(sam, 0, data, samr::samr.compute.delta.table(sam), all.genes = TRUE)
  rows <- rbind(table$genes.up, table$genes.lo)
  genes <- sort(as.integer(rows[as.numeric(rows[, "q-value(%)"]) <= 100 * fdr, "Gene ID"]))
  if (!length(genes)) stop("No gene is significant.")

  kept <- t(x[genes, , drop = FALSE])
  dendrogram <- if (length(genes) > 1) hclust(dist(cor(kept)), "complete")
  clusters <- if (length(genes) > 1) cutree(dendrogram, min(n_clusters, length(genes))) else 1L
  loadings <- scores <- new_scores <- names <- NULL
  for (cluster in seq_len(max(clusters))) {
    own <- clusters == cluster
    pca <- prcomp(kept[, own, drop = FALSE])
    leading <- seq_len(which(cumsum(pca$sdev^2) / sum(pca$sdev^2) >= variance - 1e-12)[1])
    block <- matrix(0, length(genes), length(leading))
    block[own, ] <- pca$rotation[, leading]
    loadings <- cbind(loadings, block)
    scores <- cbind(scores, pca$x[, leading, drop = FALSE])
    new_scores <- cbind(new_scores, predict(pca, t(newdata[genes[own], , drop = FALSE]))[, leading, drop = FALSE])
    names <- c(names, paste0(c(LETTERS, t(outer(LETTERS, LETTERS, paste0)))[cluster], "-", leading))
  }

  # A syntactic name has no hyphen, so the metagenes get theirs back in the printed tree.
  colnames(scores) <- colnames(new_scores) <- plain <- sub("-", ".", names, fixed = TRUE)
  M <- if (min_leaf < 1) ceiling(round(min_leaf * length(y), 9)) else min_leaf
  tree <- RWeka::J48(y ~ ., data.frame(scores, y = y), control = RWeka::Weka_control(M = as.integer(M)))
  text <- rJava::.jcall(tree$classifier, "S", "toString")
  list(genes = genes - 1L, heights = as.double(dendrogram$height), clusters = unname(clusters) - 1L, names = names,
       loadings = loadings, scores = unname(scores), tree = gsub("(\\n[| ]*[A-Z]+)[.]", "\\\\1-", text),
       probabilities = unname(predict(tree, data.frame(new_scores), "probability")))
}"""


@dataclass(frozen=True)
class MultistepResult:
    """Each stage of R's pipeline. Positions and clusters count from 0."""

    #: The rows of x with a q-value within the FDR.
    genes: Ints
    #: The heights of their dendrogram, ascending, and the cluster of each.
    heights: Floats
    clusters: Ints
    #: The names of the metagenes, significant genes x metagenes, and samples x metagenes.
    names: list[str]
    loadings: Floats
    scores: Floats
    #: As Weka prints it.
    tree: str
    #: The samples of ``newdata`` x classes.
    probabilities: Floats


def multistep_tree(
    x: Any,
    y: Any,
    *,
    newdata: Any = None,
    fdr: float = 0.05,
    nperms: int = 100,
    n_clusters: int = 6,
    variance: float = 0.5,
    min_samples_leaf: float = 0.1,
    seed: Seed = DEFAULT_SEED,
) -> MultistepResult:
    """What `exprkit.estimators.MultistepTreeClassifier` computes, run by R.

    ``x`` and ``newdata`` (by default ``x``) are genes x samples, and ``y`` has the class of each sample. R's ``dist``
    takes time in proportion to the cube of the number of significant genes.
    """
    x = numeric_matrix(x, "x")
    classes = pd.Categorical(y).remove_unused_categories()
    new = x if newdata is None else numeric_matrix(newdata, "newdata")
    if len(classes) != x.shape[1] or classes.isna().any():
        raise InputError(f"y must give a class to each of the {x.shape[1]} columns of x.")
    if len(new) != len(x) or np.isnan(x).any() or np.isnan(new).any():
        raise InputError("x and newdata must have the same genes as rows, and no gaps.")
    with seeded(seed):
        found = call(_PIPELINE, x, classes, new, fdr, nperms, n_clusters, variance, min_samples_leaf)
    return MultistepResult(**found | {"names": found["names"].tolist(), "tree": found["tree"][0]})
