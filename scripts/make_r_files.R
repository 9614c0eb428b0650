# Writes the small R data files that tests/io reads. All values are made up.
#   scripts/run --r Rscript scripts/make_r_files.R tests/io/data
suppressPackageStartupMessages({
  library(Biobase)
  library(SummarizedExperiment)
})
setwd(commandArgs(trailingOnly = TRUE)[1])

x <- matrix(c(0.1, NA, 3, 4, 1 / 3, 6), 3, dimnames = list(c("007", "a\"b", "g\u00e8ne"), c("s1", "WT/KO")))
samples <- data.frame(
  group = factor(c("low", "high"), c("low", "mid", "high"), ordered = TRUE), `dose/kg` = c(1.5, NA), count = c(NA, 2L),
  treated = c(TRUE, FALSE), label = as.character(c(10L, NA)), day = as.Date(c("2020-02-29", NA)),
  row.names = colnames(x), check.names = FALSE
)
genes <- data.frame(symbol = c("A", NA, "NA"), rank = 3:1, row.names = rownames(x))
eset <- ExpressionSet(list2env(list(exprs = x, error = x / 10), parent = emptyenv()),
                      AnnotatedDataFrame(samples), AnnotatedDataFrame(genes))
ranges <- GenomicRanges::GRanges("chr1", IRanges::IRanges(1:3, width = 5, names = rownames(x)))
mcols(ranges) <- genes

saveRDS(x, "matrix.rds")
saveRDS(x, "ascii.rds", ascii = TRUE, version = 2, compress = "bzip2")
saveRDS(matrix(c(1:5, NA), 3), "unnamed.rds", compress = FALSE)
saveRDS(data.frame(probe = rownames(x), symbol = factor(genes$symbol), x, row.names = NULL, check.names = FALSE),
        "frame.rds")
saveRDS(list(series = eset), "eset_in_list.rds", compress = "xz")
saveRDS(SummarizedExperiment(list(logs = x, counts = Matrix::Matrix(unname(x), sparse = TRUE)),
                             rowData = genes, colData = DataFrame(samples, check.names = FALSE)), "se.rds")
saveRDS(SummarizedExperiment(list(logs = x), rowRanges = ranges,
                             colData = DataFrame(samples, check.names = FALSE)), "ranged.rds")

# Loading this in R and touching `trap` would make a file.
delayedAssign("trap", file.create("ran"))
helper <- compiler::cmpfun(function(value) value + 1)
bytes <- c(a = as.raw(1))
environment(helper) <- .BaseNamespaceEnv
save(x, eset, trap, helper, bytes, file = "workspace.RData", eval.promises = FALSE)

# The lists have the layout of edgeR's and limma's, and the doubles the bits of bit64's 3000000000 and NA.
dgeMatrix <- as(as(x, "Matrix"), "generalMatrix")
dgTMatrix <- as(dgeMatrix, "TsparseMatrix")
dgRMatrix <- as(dgeMatrix, "RsparseMatrix")
DGEList <- asS4(structure(list(counts = x, samples = samples), class = "DGEList"))
EList <- asS4(structure(list(E = x, targets = samples, genes = genes), class = "EList"))
bits <- readBin(as.raw(c(0, 0, 0, 0, 0xb2, 0xd0, 0x5e, 0, 0x80, rep(0, 7))), "double", 2, endian = "big")
entrez <- data.frame(a = 0, b = 1:2, row.names = c(7157L, 672L))
entrez$a <- structure(bits, class = "integer64")
# A function within a compiled one, ahead of the data.
nested <- compiler::cmpfun(function(values) sapply(values, function(value) value + 1))
save(nested, dgeMatrix, dgTMatrix, dgRMatrix, DGEList, EList, entrez, file = "containers.RData")
