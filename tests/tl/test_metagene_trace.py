import numpy as np
import pytest
from scipy.stats import fisher_exact

import exprkit as ek


@pytest.fixture
def adata():
    adata = ek.datasets.simulate(300, (10, 10), changed=0.2, effect=2)
    ek.tl.multistep_tree(adata, "group", n_clusters=2, n_folds=0)
    return adata


def test_the_traced_genes_rebuild_the_metagenes(adata):
    result = adata.uns["multistep_tree"]
    assert ek.tl.trace_metagenes(adata)["metagene"].unique().tolist() == result["used"].tolist()
    for column, (name, genes) in enumerate(ek.tl.trace_metagenes(adata, "all").groupby("metagene", sort=False)):
        X = adata[:, genes["gene"]].X
        np.testing.assert_allclose(
            (X - X.mean(axis=0)) @ genes["loading"].to_numpy(), adata.obsm["X_metagenes"][:, column]
        )
        assert genes["loading"].abs().is_monotonic_decreasing
        assert ek.tl.trace_metagenes(adata, name, top=3)["gene"].tolist() == genes["gene"].tolist()[:3]
    with pytest.raises(ek.InputError, match="no metagene 'Z-1'"):
        ek.tl.trace_metagenes(adata, ["Z-1"])


def test_enrichment_is_fishers_test_among_the_annotated_genes(adata, tmp_path):
    inside = adata.var_names[adata.var["gene_cluster"] == "A"].tolist()
    outside = adata.var_names[adata.var["gene_cluster"] != "A"].tolist()
    sets = {"dull": inside[10:12] + outside[:100], "hit/1": [*inside[:10], *outside[:5], "absent"], "none": ["absent"]}
    (tmp_path / "sets.gmt").write_text("".join("\t".join([name, "", *genes]) + "\n" for name, genes in sets.items()))
    table = ek.tl.enrich_metagenes(adata.T, tmp_path / "sets.gmt", "A-1")
    assert table["gene_set"].tolist() == ["hit/1", "dull"]
    hit = table.iloc[0]
    assert hit[["overlap", "n_genes", "set_size"]].tolist() == [10, 12, 15]
    assert hit["pval"] == pytest.approx(fisher_exact([[10, 2], [5, 95]], alternative="greater").pvalue)
    assert hit["qvalue"] == pytest.approx(2 * hit["pval"])
    assert hit["fold"] == pytest.approx(10 / (12 * 15 / 112))
    assert set(hit["genes"].split(", ")) == set(inside[:10])


def test_other_identifiers_count_once(adata):
    inside = np.flatnonzero(adata.var["gene_cluster"] == "A")
    adata.var["entrez"] = np.arange(300.0)
    adata.var.iloc[inside[:3], -1] = 1000
    adata.var.iloc[inside[3], -1] = np.nan
    sets = {"own": [1000, *inside[3:6]], "all": range(1001)}
    table = ek.tl.enrich_metagenes(adata, sets, "A-1", gene_symbols="entrez").set_index("gene_set")
    assert table["overlap"].to_dict() == {"own": 3, "all": inside.size - 3}
    adata.var["symbol"] = ["X /// Y" if i == inside[0] else f"s{i}" for i in range(300)]
    assert ek.tl.enrich_metagenes(adata, {"own": ["X", "Y"]}, "A-1", gene_symbols="symbol")["overlap"].item() == 1


def test_refusals(adata):
    with pytest.raises(ek.InputError, match=r"like 'TP53', the data like 'gene1'.*gene_symbols="):
        ek.tl.enrich_metagenes(adata, {"set": ["TP53"]})
    with pytest.raises(ek.InputError, match="background"):
        ek.tl.enrich_metagenes(adata[:, :50], {"set": ["gene1"]})
    with pytest.raises(ek.InputError, match=r"Run exprkit\.tl\.multistep_tree"):
        ek.tl.trace_metagenes(ek.datasets.simulate(10))


def test_second_probes_count_under_the_name_that_they_repeat(tmp_path):
    adata = ek.datasets.simulate(200, changed=0.1, effect=3)
    adata = adata[:, np.argsort(adata.var["changed"].to_numpy(), kind="stable")].copy()
    names = [f"g{number % 180}" for number in range(200)]
    adata.to_df().set_axis(names, axis=1).T.to_csv(tmp_path / "probes.csv")
    stored = ek.read(tmp_path / "probes.csv", samples=adata.obs)
    ek.tl.multistep_tree(stored, "group", n_folds=0)
    sets = {"changed": names[180:], "others": names[20:180]}
    found = ek.tl.enrich_metagenes(stored, sets)
    assert found.equals(ek.tl.enrich_metagenes(stored, sets, gene_symbols="original_name"))
    assert found.loc[found["gene_set"] == "changed", "overlap"].min() > 0
