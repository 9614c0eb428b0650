"""Tables as common tools write them."""

import numpy as np
import pytest

import exprkit as ek

pytestmark = pytest.mark.usefixtures("either_parser")


@pytest.mark.parametrize(
    "extra",
    ["row m/z", "row retention time", "mzmed", "N.Sequences", "PG.Qvalue", "NumberPSM", "a.Detection Pval"],
)
def test_their_fixed_columns_are_no_samples(file, extra):
    adata = ek.read(file(f"id,{extra},First.Protein.Description,a,b\nA,5,,1,2\nB,6,,3,4\nC,7,,5,6\n"))
    assert (list(adata.obs_names), adata.var.shape[1]) == (["a", "b"], 2)


def test_tallies_of_reads_are_no_genes(file):
    adata = ek.read(file("gene,symbol,a,b\nN_unmapped,x,70,80\nA,y,1,2\nB,z,3,4\n__no_feature,x,50,60\n"))
    np.testing.assert_array_equal(adata.X, [[1, 3], [2, 4]])
    assert adata.var["symbol"].to_dict() == {"A": "y", "B": "z"}
    assert adata.obs.to_dict("list") == {"N_unmapped": [70, 80], "__no_feature": [50, 60]}


def test_perseus(file):
    lines = ["a,b,Score,Protein IDs,Majority protein IDs", "#!{Type}E,E,N,T,T", "#!{C:Group}WT,KO,,,"]
    lines += ["NaN,2.5,9,P1,x", "-3.5,4,8,P2,y", "5,6,7,P3,z"]
    adata = ek.read(file("\n".join(lines).replace(",", "\t")))
    np.testing.assert_array_equal(adata.X, [[np.nan, -3.5, 5], [2.5, 4, 6]])
    assert adata.obs["Group"].to_dict() == {"a": "WT", "b": "KO"}
    assert adata.var["Score"].to_dict() == {"P1": 9, "P2": 8, "P3": 7}


def test_a_name_in_which_r_lost_the_sign_is_not_guessed(file):
    matrix = file("gene,c,WT.Dox_1,WT.Dox_1.1\nA,1,2,3\nB,4,5,6\n")
    with pytest.warns(ek.ExprkitWarning, match="lacks"):
        adata = ek.read(matrix, samples=file("sample,group\nc,c\nWT+Dox_1,plus\nWT-Dox_1,minus\n", "sheet.csv"))
    assert adata.obs["group"].isna().tolist() == [False, True, True]


def test_names_that_keep_their_signs_still_join_loosely(file):
    sheet = file("sample,group\nDox+ 1,plus\nDox- 1,minus\n", "sheet.csv")
    adata = ek.read(file("gene,Dox-_1,Dox+_1\nA,1,2\nB,4,5\n"), samples=sheet)
    assert list(adata.obs["group"]) == ["minus", "plus"]
