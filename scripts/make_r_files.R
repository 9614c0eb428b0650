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
