"""The works that the methods cite."""

import re

_WORKS = {
    "Benjamini and Hochberg, 1995": "Benjamini Y, Hochberg Y (1995). Controlling the false discovery rate: a practical "
    "and powerful approach to multiple testing. Journal of the Royal Statistical Society B 57:289-300.",
    "Bolstad et al., 2003": "Bolstad BM, Irizarry RA, Åstrand M, Speed TP (2003). A comparison of normalization "
    "methods for high density oligonucleotide array data based on variance and bias. Bioinformatics 19:185-193.",
    "Dieterle et al., 2006": "Dieterle F, Ross A, Schlotterbeck G, Senn H (2006). Probabilistic quotient normalization "
    "as robust method to account for dilution of complex biological mixtures. Analytical Chemistry 78:4281-4290.",
    "Dunn et al., 2011": "Dunn WB, Broadhurst D, Begley P, et al. (2011). Procedures for large-scale metabolic "
    "profiling of serum and plasma using gas chromatography and liquid chromatography coupled to mass spectrometry. "
    "Nature Protocols 6:1060-1083.",
    "Johnson et al., 2007": "Johnson WE, Li C, Rabinovic A (2007). Adjusting batch effects in microarray expression "
    "data using empirical Bayes methods. Biostatistics 8:118-127.",
    "Kira and Rendell, 1992": "Kira K, Rendell LA (1992). A practical approach to feature selection. Proceedings of "
    "the Ninth International Workshop on Machine Learning, 249-256.",
    "Law et al., 2014": "Law CW, Chen Y, Shi W, Smyth GK (2014). voom: precision weights unlock linear model analysis "
    "tools for RNA-seq read counts. Genome Biology 15:R29.",
    "Lee and Kim, 2018": "Lee and Kim (2018). Imputation method for missing data based on KNN and pattern consistency "
    "index in microarray data. Journal of the Korean Data & Information Science Society 29:1179-1187. In Korean.",
    "Oba et al., 2003": "Oba S, Sato M, Takemasa I, et al. (2003). A Bayesian missing value estimation method for gene "
    "expression profile data. Bioinformatics 19:2088-2096.",
    "Quinlan, 1993": "Quinlan JR (1993). C4.5: Programs for Machine Learning. Morgan Kaufmann.",
    "Ritchie et al., 2015": "Ritchie ME, Phipson B, Wu D, et al. (2015). limma powers differential expression analyses "
    "for RNA-sequencing and microarray studies. Nucleic Acids Research 43:e47.",
    "Robinson and Oshlack, 2010": "Robinson MD, Oshlack A (2010). A scaling normalization method for differential "
    "expression analysis of RNA-seq data. Genome Biology 11:R25.",
    "Stekhoven and Bühlmann, 2012": "Stekhoven DJ, Bühlmann P (2012). MissForest: non-parametric missing value "
    "imputation for mixed-type data. Bioinformatics 28:112-118.",
    "Stephens, 2017": "Stephens M (2017). False discovery rates: a new deal. Biostatistics 18:275-294.",
    "Troyanskaya et al., 2001": "Troyanskaya O, Cantor M, Sherlock G, et al. (2001). Missing value estimation methods "
    "for DNA microarrays. Bioinformatics 17:520-525.",
    "Tusher et al., 2001": "Tusher VG, Tibshirani R, Chu G (2001). Significance analysis of microarrays applied to the "
    "ionizing radiation response. PNAS 98:5116-5121.",
    "van Buuren and Groothuis-Oudshoorn, 2011": "van Buuren S, Groothuis-Oudshoorn K (2011). mice: Multivariate "
    "imputation by chained equations in R. Journal of Statistical Software 45(3):1-67.",
    "Wu and Smyth, 2012": "Wu D, Smyth GK (2012). Camera: a competitive gene set test accounting for inter-gene "
    "correlation. Nucleic Acids Research 40:e133.",
    "Zhu et al., 2003": "Zhu X, Ghahramani Z, Lafferty J (2003). Semi-supervised learning using Gaussian fields and "
    "harmonic functions. Proceedings of the 20th International Conference on Machine Learning, 912-919.",
}


def references(text: str) -> list[str]:
    """The works that a text cites as "Author, year", in alphabetical order."""
    return [work for citation, work in _WORKS.items() if citation in text]


def citing(text: str, citation: str | None) -> str:
    """The text with a citation at the end of its first sentence."""
    return re.sub(r"\.( |$)", rf" ({citation}).\1", text, count=1) if citation else text
