"""Every format and every tool that `exprkit.read` and `exprkit.write` know.

A table is taken for the first tool whose signature its header has. docs/files.md says how to add one.
"""

from dataclasses import replace

from exprkit.io.declaration import Format, Quantity, Tool

TEXT_FORMAT = Format(
    "text",
    "delimited text",
    "readers.delimited.read_delimited",
    "writers.delimited.write_delimited",
    (".tsv", ".txt", ".tab", ".csv"),
    keeps_annotations=False,
)
ZARR_FORMAT = Format("zarr", "a zarr store", endings=(".zarr",), is_text=False)

FORMATS = (
    Format("h5ad", "an h5ad file", endings=(".h5ad",), magic=rb"\x89HDF", is_text=False),
    ZARR_FORMAT,
    TEXT_FORMAT,
    Format(
        "xlsx",
        "an Excel workbook",
        "readers.xlsx.read_xlsx",
        "writers.xlsx.write_xlsx",
        (".xlsx",),
        rb"PK\x03\x04",
        is_text=False,
    ),
    Format(
        "parquet",
        "a parquet table",
        "readers.parquet.read_parquet",
        "writers.parquet.write_parquet",
        (".parquet",),
        rb"PAR1[\0-\x1f]",
        is_text=False,
        keeps_annotations=False,
    ),
    Format(
        "rds",
        "an R data file",
        "readers.rds.read_rds",
        "writers.rds.write_rds",
        (".rds",),
        rb"(RD[XAB][23]\r?\n)?(X\n\0\0\0|A\r?\n[23]\r?\n|B\n[\0\2\3]\0\0)",
        is_text=False,
    ),
    Format("gct", "a GCT file", "readers.gct.read_gct", "writers.gct.write_gct", (".gct",), rb'"?#1\.[0-9]"?[\s,;]*\n'),
    Format(
        "arff",
        "an ARFF file",
        "readers.arff.read_arff",
        "writers.arff.write_arff",
        (".arff",),
        rb"(%[^\n]*\n\s*)*@relation\b",
    ),
    Format("series_matrix", "a GEO series matrix", "readers.geo.read_series_matrix", magic=rb'"?!(series|sample)_'),
    Format(
        "soft", "a GEO data set", "readers.geo.read_soft", magic=rb'"?\^(database|dataset|series|platform|sample) *='
    ),
    Format("cls", "a CLS file", "readers.cls.refuse_as_matrix", magic=rb"([0-9]+[ \t]+[0-9]+[ \t]+1\s*\n#|#numeric\s)"),
    Format("mztab", "an mzTab file", "readers.mztab.read_mztab", magic=rb'("?COM\b[^\n]*\n\s*)*"?MTD"?[\t,;]"?mzTab-'),
)

#: A table of no known tool. The columns named here serve in the tables of the tools too.
PLAIN = Tool(
    "table",
    "a plain table",
    symbols=("symbol", "gene symbol", "gene symbols", "hgnc symbol", "gene name", "gene names", "genes", "PG.Genes"),
    peptides=("peptides",),
    decoy=("decoy", "reverse"),
    contaminant=("contaminant", "potential contaminant"),
)

_MAXQUANT = Tool(
    "maxquant",
    "MaxQuant's protein groups",
    signature=("Protein IDs", "Majority protein IDs"),
    ids=("Protein IDs",),
    quantities=(
        Quantity("LFQ intensity *"),
        Quantity("Reporter intensity corrected *", keeps_name=True),
        Quantity("Reporter intensity *", keeps_name=True),
        Quantity("Intensity *"),
        Quantity("iBAQ *"),
        Quantity("Ratio H/L normalized *", "ratios"),
        Quantity("Ratio H/L *", "ratios"),
    ),
    ignored=(
        *("Reporter intensity count *", "Reporter intensity not corrected *", "iBAQ peptides", "*___*"),
        *(f"Ratio H/L {word}*" for word in ("variability", "count", "iso-count", "type")),
        "Ratio H/L normalized",
    ),
    kept=("Majority protein IDs", "Protein names", "Fasta headers", "Unique peptides", "Only identified by site"),
    roles={"batch": ("experiment",)},
    reader="readers.maxquant.read_maxquant",
)
_DIANN_MATRIX = Tool(
    "diann",
    "DIA-NN's matrix of protein groups",
    signature=("Protein.Group", "Protein.Names|Protein.Ids|First.Protein.Description"),
    ids=("Protein.Group",),
    scale="intensities",
    annotations=("Protein.Ids", "Protein.Names", "Genes", "N.Sequences", "N.Proteotypic.Sequences"),
    peptides=("N.Sequences",),
    ragged=True,
)
_SPECTRONAUT_PROTEINS = ("PG.ProteinGroups", "PG.ProteinAccessions", "PG.UniProtIds", "PG.ProteinNames", "PG.Genes")
_SPECTRONAUT_PEPTIDES = ("EG.PrecursorId", "EG.ModifiedSequence", "EG.ModifiedPeptide", "PEP.StrippedSequence")
_SPECTRONAUT_PIVOT = Tool(
    "spectronaut",
    "Spectronaut's pivot report",
    signature=("*.PG.Quantity|*.PG.MS2Quantity|*.PG.MS1Quantity|*.PG.Log2Quantity|*.PG.IBAQ",),
    ids=_SPECTRONAUT_PROTEINS,
    quantities=(
        *(Quantity(f"*.PG.{name}") for name in ("Quantity", "MS2Quantity", "MS1Quantity")),
        Quantity("*.PG.Log2Quantity", "log2"),
        Quantity("*.PG.IBAQ"),
    ),
    gaps=("Filtered",),
    sample_name=r"(\[\d+\] ?|X\.\d+\.\.)?(?P<sample>.+)",
    annotations=("PG.Qvalue", "PG.Cscore", "PG.MolecularWeight"),
    peptides=("PG.NrOfStrippedSequencesIdentified (Experiment-wide)", "PG.NrOfStrippedSequencesIdentified"),
)
_SPECTRONAUT_LONG = Tool(
    "spectronaut",
    "Spectronaut's long report",
    signature=("R.FileName|R.Label", "PG.Quantity|PG.MS2Quantity|PG.MS1Quantity|PG.Log2Quantity"),
    ids=_SPECTRONAUT_PROTEINS,
    sample_column=("R.FileName", "R.Label"),
    quantities=tuple(replace(each, columns=each.columns[2:]) for each in _SPECTRONAUT_PIVOT.quantities),
    gaps=_SPECTRONAUT_PIVOT.gaps,
    kept=("R.*", "PG.*"),
    peptides=(*_SPECTRONAUT_PIVOT.peptides[:1], "PEP.StrippedSequence", *_SPECTRONAUT_PIVOT.peptides[1:]),
    decoy=("EG.IsDecoy",),
    roles={"group": ("R.Condition",)},
)
_FRAGPIPE = Tool(
    "fragpipe",
    "FragPipe's combined proteins",
    signature=("Protein", "* Spectral Count|* MaxLFQ Intensity"),
    ids=("Protein",),
    quantities=(
        *(Quantity(f"* MaxLFQ {kind}Intensity") for kind in ("", "Razor ", "Unique ", "Total ")),
        *(Quantity(f"* {kind}Intensity") for kind in ("", "Razor ", "Unique ", "Total ")),
        *(Quantity(f"* {kind}Spectral Count", "counts") for kind in ("", "Razor ", "Unique ", "Total ")),
    ),
    ignored=("Combined *Spectral Count", "Summarized *Spectral Count"),
    sample_name="(?!(Razor|Unique|Total)$).+",
    annotations=("Protein Probability", "Top Peptide Probability", "Combined Total Peptides"),
    symbols=("Gene", "Gene Names"),
    peptides=("Combined Total Peptides", "Unique Stripped Peptides"),
)
_DISCOVERER = Tool(
    "proteome_discoverer",
    "Proteome Discoverer's proteins",
    signature=("Accession", "Abundance: F*|Abundances (Normalized): *|Abundances (Scaled): *|Abundances (Grouped): *"),
    ids=("Accession",),
    quantities=(
        Quantity("Abundances (Normalized): *"),
        Quantity("Abundance: *"),
        Quantity("Abundances (Scaled): *", "ratios"),
        Quantity("Abundances (Grouped): *"),
    ),
    ignored=(
        *("Abundance Ratio*", "Abundances (Grouped) CV*", "Abundances (Grouped) Count*", "Abundances Count*"),
        *("Abundances (Grouped) Standard Error*", "Found in *", "*by Search Engine*", "Score *"),
    ),
    sample_name=(
        r"(?P<file>F\d+)[\W_]*((?P<channel>1\d\d[NC]?D?)(?![^\W_])[\W_]*)?"
        r"((?P<type>Sample|Control|Standard|Blank)[\W_]*)?(?P<factors>.*)|.+"
    ),
    peptides=("# Peptides", "Number of Peptides"),
    roles={"group": ("factors",), "sample_type": ("type",), "batch": ("plex",)},
    reader="readers.discoverer.read_discoverer",
)

_PROTEOMICS = (
    _MAXQUANT,
    replace(
        _MAXQUANT,
        description="MaxQuant's peptides",
        signature=("Sequence", "Leading razor protein", "Intensity *|LFQ intensity *|Reporter intensity *", "Charges"),
        ids=("Sequence",),
        kept=("Proteins", "Leading razor protein", "Protein names"),
    ),
    replace(
        _MAXQUANT,
        description="MaxQuant's modified sites",
        signature=("Positions within proteins", "Localization prob"),
        ids=("id",),
        kept=("Protein", "Position", "Amino acid", "Localization prob", "Sequence window", "Protein names"),
    ),
    Tool(
        "diann",
        "DIA-NN's main report",
        signature=("Run|File.Name", "Protein.Group", "PG.MaxLFQ|PG.Normalised|PG.Quantity"),
        ids=("Protein.Group",),
        sample_column=("Run", "File.Name"),
        sample_parts=("Channel",),
        quantities=(Quantity("PG.MaxLFQ"), Quantity("PG.Normalised"), Quantity("PG.Quantity")),
        kept=("File.Name", "Protein.Ids", "Protein.Names", "First.Protein.Description", "Global.PG.Q.Value"),
        peptides=("Stripped.Sequence",),
    ),
    replace(
        _DIANN_MATRIX,
        description="DIA-NN's matrix of precursors",
        signature=("Protein.Group", "Precursor.Id", "Precursor.Charge"),
        ids=("Precursor.Id",),
        annotations=(*_DIANN_MATRIX.annotations, "Proteotypic", "Precursor.Charge"),
    ),
    _DIANN_MATRIX,
    replace(_DIANN_MATRIX, description="DIA-NN's matrix of genes", signature=("Genes", "N.Sequences"), ids=("Genes",)),
    replace(
        _SPECTRONAUT_PIVOT,
        description="Spectronaut's pivot report of peptides",
        signature=("*.EG.TotalQuantity*|*.PEP.Quantity",),
        ids=_SPECTRONAUT_PEPTIDES,
        quantities=(
            Quantity("*.EG.TotalQuantity (Settings)"),
            Quantity("*.EG.TotalQuantity"),
            Quantity("*.PEP.Quantity"),
        ),
    ),
    _SPECTRONAUT_PIVOT,
    _SPECTRONAUT_LONG,
    replace(
        _SPECTRONAUT_LONG,
        description="Spectronaut's long report of peptides",
        signature=("R.FileName|R.Label", "FG.Quantity|EG.TotalQuantity*|PEP.Quantity"),
        ids=_SPECTRONAUT_PEPTIDES,
        id_parts=("FG.Charge",),
        quantities=(Quantity("FG.Quantity"), Quantity("EG.TotalQuantity*"), Quantity("PEP.Quantity")),
        peptides=(),
    ),
    replace(
        _FRAGPIPE,
        description="FragPipe's combined peptides",
        signature=("Peptide Sequence|Sequence", *_FRAGPIPE.signature),
        ids=("Modified Sequence", "Peptide Sequence", "Sequence"),
    ),
    _FRAGPIPE,
    Tool(
        "fragpipe",
        "FragPipe's TMT report",
        signature=("Index", "ReferenceIntensity"),
        ids=("Index",),
        scale="log2",
        annotations=("NumberPSM", "MaxPepProb", "ReferenceIntensity", "Start", "End", "Spectrum Number", "Gene"),
        symbols=("Gene",),
    ),
    _DISCOVERER,
    replace(
        _DISCOVERER,
        description="Proteome Discoverer's peptide groups",
        signature=("Annotated Sequence|Sequence", "Master Protein Accessions", _DISCOVERER.signature[1]),
        ids=("Annotated Sequence", "Sequence"),
    ),
    Tool(
        "alphapept",
        "AlphaPept's proteins",
        signature=("*_LFQ",),
        quantities=(Quantity("*_LFQ"),),
        test="readers.alphapept.is_alphapept",
    ),
    Tool(
        "msstats",
        "the peptides of an MSstats table",
        signature=("ProteinName", "PeptideSequence|PeptideModifiedSequence", "Run", "Intensity"),
        ids=("ProteinName",),
        id_parts=("Peptide*Sequence", "PrecursorCharge", "Charge", "FragmentIon", "ProductCharge", "IsotopeLabelType"),
        sample_column=("Run",),
        sample_parts=("Channel",),
        quantities=(Quantity("Intensity"),),
        roles={"group": ("Condition",), "batch": ("Mixture",)},
    ),
    Tool(
        "olink",
        "Olink's long table",
        signature=("SampleID", "OlinkID", "NPX|Quantified_value"),
        ids=("OlinkID",),
        sample_column=("SampleID",),
        repeats_samples=True,
        quantities=(Quantity("NPX", "log2"), Quantity("PCNormalizedNPX", "log2"), Quantity("Quantified_value")),
        symbols=("Assay",),
        roles={"sample_type": ("SampleType",), "batch": ("PlateID",)},
    ),
    Tool(
        "olink",
        "Olink's wide table",
        signature=("OlinkID", "OID*"),
        gaps=("No Data", "Excluded"),
        symbols=("Assay",),
        roles={"batch": ("Plate ID",)},
        test="readers.olink.is_wide",
        reader="readers.olink.read_wide",
    ),
)

#: The sections of an mzTab file, by the prefix of their header, in order of preference.
MZTAB_SECTIONS = {
    prefix: Tool(
        "mztab",
        f"the {what} of an mzTab file",
        ids=ids,
        quantities=(Quantity(f"{start}abundance_*", None),),
        ignored=("*_ms_run*", "*stdev_*", "*std_error_*", "*variation_*"),
        sample_name=r"(assay|study_variable)\W\d+\W",
        symbols=("chemical_name",),
        decoy=("opt_global_cv_*decoy_*",),
    )
    for prefix, what, ids, start in [
        ("PRH", "proteins", ("accession",), "protein_"),
        ("SMH", "small molecules", ("SML_ID", "identifier"), ""),
        ("PEH", "peptides", ("sequence",), "peptide_"),
    ]
}

_METABOLOMICS = (
    Tool(
        "mzmine",
        "MZmine's feature table",
        signature=("* Peak area|* Peak height", "row ID|row m/z"),
        ids=("row ID", "row m/z"),
        quantities=(Quantity("* Peak area"), Quantity("* Peak height")),
        annotations=("row m/z", "row retention time"),
        symbols=("row identity (main ID)",),
    ),
    Tool(
        "mzmine",
        "MZmine's full feature table",
        signature=("datafile:*:area|datafile:*:height",),
        ids=("id",),
        quantities=(Quantity("datafile:*:area"), Quantity("datafile:*:height")),
        symbols=("*compound_name",),
    ),
    Tool(
        "msdial",
        "MS-DIAL's alignment",
        signature=("Alignment ID", "Average Rt*"),
        ids=("Alignment ID",),
        scale="intensities",
        ignored=("*spectrum",),
        symbols=("Metabolite name",),
        roles={
            "group": ("Class",),
            "sample_type": ("File type",),
            "batch": ("Batch ID",),
            "injection_order": ("Injection order",),
        },
        reader="readers.msdial.read_msdial",
    ),
    Tool(
        "metaboscape",
        "MetaboScape's feature table",
        signature=("FEATURE_ID|Bucket label", "RT|RT [min]", "PEPMASS|m/z|m/z meas."),
        ids=("FEATURE_ID", "Bucket label"),
        scale="intensities",
        annotations=(
            *("RT", "RT [min]", "PEPMASS", "m/z*", "M meas.", "CCS*", "Mob. 1/K0", "SIGMA_SCORE", "mSigma", "MS/MS*"),
            *("NAME*", "*FORMULA", "ADDUCT", "Ions", "KEGG", "CAS", "MaxIntensity", "*_MeanIntensity", "SHARED_NAME"),
        ),
        symbols=("NAME_METABOSCAPE", "Name"),
    ),
    Tool(
        "progenesis",
        "Progenesis's measurements",
        ids=("Compound", "Accession"),
        quantities=(
            Quantity("Normalised abundance: *"),
            Quantity("Normalized abundance: *"),
            Quantity("Raw abundance: *"),
            Quantity("Intensity: *"),
            Quantity("Spectral counts: *", "counts"),
        ),
        symbols=("Accepted Description",),
        peptides=("Peptide count",),
        roles={"group": ("condition",)},
        test="readers.progenesis.is_progenesis",
        reader="readers.progenesis.read_progenesis",
    ),
    Tool(
        "metabolon",
        "Metabolon's table",
        signature=("COMP ID|BIOCHEMICAL|metabolite_id", "PLATFORM|*PATHWAY"),
        ids=("metabolite_id", "BIOCHEMICAL", "COMP ID"),
        zeros_are_gaps=False,
        symbols=("BIOCHEMICAL",),
        roles={"group": ("Group",), "batch": ("RUN DAY",)},
        sheets=("OrigScale*",),
        test="readers.metabolon.is_stepped",
        reader="readers.metabolon.read_stepped",
    ),
    Tool(
        "metabolon",
        "Metabolon's data tables",
        signature=("PARENT_SAMPLE_NAME",),
        zeros_are_gaps=False,
        symbols=("CHEMICAL_NAME",),
        roles={"group": ("GROUP_NAME",)},
        sheets=("Peak Area Data",),
        test="readers.metabolon.is_data_table",
        reader="readers.metabolon.read_data_tables",
    ),
    Tool(
        "metabolights",
        "a MetaboLights assignment file",
        signature=("database_identifier", "metabolite_identification"),
        ids=("metabolite_identification", "database_identifier", "mass_to_charge", "chemical_shift"),
        zeros_are_gaps=False,
        annotations=(
            *("database*", "chemical_formula", "smiles", "inchi*", "metabolite_identification", "mass_to_charge"),
            *("fragmentation", "modifications", "charge", "retention_time", "chemical_shift", "multiplicity", "taxid"),
            *("species", "reliability", "uri", "search_engine*", "smallmolecule_abundance_*"),
        ),
    ),
    Tool(
        "xcms",
        "XCMS's peak table",
        signature=("mzmed|rtmed|npeaks",),
        scale="intensities",
        annotations=("mz", "mzmed", "mzmin", "mzmax", "rt", "rtmed", "rtmin", "rtmax", "npeaks", "ms_level", "pcgroup"),
    ),
    Tool(
        "metaboanalyst",
        "a table in MetaboAnalyst's layout",
        test="readers.metaboanalyst.has_row_of_classes",
        reader="readers.metaboanalyst.read_metaboanalyst",
    ),
)

_ARRAYS_AND_COUNTS = (
    Tool(
        "genomestudio",
        "GenomeStudio's profile",
        signature=("*.AVG_Beta|*.AVG_Signal|AVG_Beta-*|AVG_Signal-*",),
        ids=("TargetID", "ProbeID", "ID_REF"),
        quantities=(
            Quantity("*.AVG_Beta", "fractions"),
            Quantity("AVG_Beta-*", "fractions"),
            Quantity("*.AVG_Signal"),
            Quantity("AVG_Signal-*"),
        ),
        zeros_are_gaps=False,
    ),
    Tool(
        "featurecounts",
        "featureCounts' table",
        signature=("Geneid", "Chr", "Start", "End", "Strand", "Length"),
        ids=("Geneid",),
        scale="counts",
        annotations=("Start", "End"),
    ),
)

TOOLS = (
    Tool("perseus", "a Perseus matrix", test="readers.perseus.is_perseus", reader="readers.perseus.read_perseus"),
    Tool("pcl", "a PCL file", test="readers.pcl.is_pcl", reader="readers.pcl.read_pcl"),
    Tool("sam", "a table in SAM's layout", test="readers.sam.is_sam", reader="readers.sam.read_sam"),
    *_PROTEOMICS,
    *_ARRAYS_AND_COUNTS,
    *_METABOLOMICS,
)
