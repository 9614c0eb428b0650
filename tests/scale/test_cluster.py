"""A real Dask cluster of two processes on loopback gives the results of one process, also when a worker dies."""

import os
import signal
import socket

import anndata
import pandas as pd
import pytest
from distributed import Client, LocalCluster, WorkerPlugin

import exprkit as ek
from exprkit.cli import main
from tests.properties.forms import assert_same
from tests.scale.small_blocks import assert_same_lists, stored_as, study


@pytest.fixture(scope="module")
def client():
    settings = {"n_workers": 2, "threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
    with LocalCluster(**settings) as cluster, Client(cluster, set_as_default=False) as client:
        yield client


def tasks_run(client):
    return client.run_on_scheduler(lambda dask_scheduler: dask_scheduler.n_tasks)


def small_study():
    return ek.datasets.simulate(150, (8, 8), changed=0.2, missing=0.03)


def folds(large_study, folder):
    adata = small_study()
    ek.pp.impute(adata, "knn")
    ek.tl.select_genes(adata, "group", n_genes=3, n_folds=4)
    ek.tl.multistep_tree(adata, "group", n_folds=4)
    table = ek.tl.compare_classifiers(adata, "group", ["sam_c45"], n_folds=3, repeats=2)
    return {"adata": adata, "table": table}


def grid(large_study, folder):
    return ek.tl.compare_imputers(small_study(), ["knn", "gene_mean"], k=[3, 6], repeats=3).drop(columns="seconds")


def permutations(large_study, folder):
    adata = ek.datasets.simulate(6000)
    ek.tl.sam(adata, "group", nperms=1000)
    return adata


def chunks_on_disk(large_study, folder):
    ek.write(large_study, folder / "data.h5ad")
    adata = ek.read(folder / "data.h5ad", backed=True)
    ek.pp.impute(adata, "knn", maxp=1500)
    ek.tl.sam(adata, "group", nperms=20)
    ek.tl.select_genes(adata, "group", method="ks", n_folds=0)
    return {"X": adata.X.compute(scheduler="synchronous"), "sam": adata.varm["sam"], "var": adata.var}


@pytest.mark.parametrize("job", [folds, grid, permutations, chunks_on_disk])
def test_same_results_as_one_process(job, client, large_study, tmp_path):
    expected, before = job(large_study, tmp_path), tasks_run(client)
    with ek.use_cluster(client):
        assert_same(job(large_study, tmp_path), expected)
    assert tasks_run(client) > before + 2


@pytest.mark.usefixtures("small_limits")
def test_analyze_on_disk(client, tmp_path):
    backed, before = stored_as("h5ad", study("intensities with gaps"), tmp_path), tasks_run(client)
    options = {"batch": "plate", "nperms": 10, "verbose": False}
    with ek.use_cluster(client):
        ek.analyze(backed, "group", out=tmp_path / "out", **options)
    assert tasks_run(client) > before + 2
    assert_same_lists(anndata.read_h5ad(tmp_path / "out/result.h5ad"), ek.analyze(backed, "group", **options))


def test_same_results_when_a_worker_is_killed_midway(client, tmp_path):
    class KillOnce(WorkerPlugin):
        """The first worker to finish three tasks kills itself, and what it held is lost."""

        name = "kill-once"
        finished = 0

        def transition(self, key, start, finish, **details):
            self.finished += (start, finish) == ("executing", "memory")
            if self.finished == 3:
                try:
                    (tmp_path / "killed").touch(exist_ok=False)
                except FileExistsError:
                    return
                os.kill(os.getpid(), signal.SIGKILL)

    client.register_plugin(KillOnce())
    with ek.use_cluster(client):
        result = grid(None, None)
    assert (tmp_path / "killed").exists()
    pd.testing.assert_frame_equal(result, grid(None, None), check_exact=True)


def test_an_input_error_on_a_worker_reaches_the_caller(client):
    with ek.use_cluster(client), pytest.raises(ek.InputError, match="Lower the rate"):
        ek.tl.compare_imputers(small_study(), "gene_mean", rates=[0.99])


def test_command_line(client, tmp_path, capsys):
    ek.write(small_study(), tmp_path / "data.h5ad")
    command = ["multistep-tree", str(tmp_path / "data.h5ad"), "--group", "group", "--impute", "knn", "--folds", "3"]
    before = tasks_run(client)
    for options in (["-o", tmp_path / "here"], ["-o", tmp_path / "there", "--scheduler", client.scheduler.address]):
        with pytest.raises(SystemExit, match="0"):
            main([*command, *map(str, options)])
    assert tasks_run(client) > before
    here, there = (anndata.read_h5ad(tmp_path / name / "result.h5ad") for name in ("here", "there"))
    assert_same(there.uns["multistep_tree"], here.uns["multistep_tree"])

    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        with pytest.raises(SystemExit, match="1"):
            main([*command, "-o", str(tmp_path / "never"), "--scheduler", f"127.0.0.1:{closed.getsockname()[1]}"])
    assert "Cannot reach a Dask scheduler" in capsys.readouterr().err
