import csv
import json
import os
import shutil
import sys
from pathlib import Path

import pytest
from helpers import COMMAND, FIXTURES, TINY, contents, few_digits, run_process, write_idx_folder

import tf_lenet
from tf_lenet.disk.writing import as_csv
from tf_lenet.errors import LenetError
from tf_lenet.training.processes import SeparateProcesses


def test_a_sweep_ranks_by_validation_survives_a_failure_and_does_only_what_is_missing(cli):
    Path("=tiny.toml").write_text(f"validation = 0\n{TINY}")
    flags = [
        "sweep",
        "--recipe",
        "=tiny.toml",
        "--vary=learning_rate=1e-5,1e30,.02",
        "--seeds=2",
        "--device=cpu",
    ]
    result = cli(*flags, "--json", status=1).json
    assert [(run["variant"][-4:], "NaN" in run["error"]) for run in result["failed"]] == [
        ("1e30", True)
    ] * 2
    assert [run["seed"] for run in result["runs"]] == [1, 2, 1, 2]
    assert {run["settings"]["validation"] for run in result["runs"]} == {5000}

    best, worst = csv.DictReader(Path("sweep/results.csv").read_text().splitlines())
    assert best["variant"] == "'=tiny.toml learning_rate=.02"
    mean = sum(run["validation_accuracy"] for run in result["runs"][2:]) / 2
    assert float(best["validation_mean"]) == pytest.approx(mean)
    assert float(worst["validation_mean"]) < mean
    assert Path("sweep/comparison.png").read_bytes().startswith(b"\x89PNG")

    lost, *kept = sorted(Path("sweep/runs").iterdir())
    before, weights = [contents(folder) for folder in kept], tf_lenet.load(lost).weights
    (lost / "LeNet-5.ckpt.index").unlink()
    flags[3] = "--vary=learning_rate=1e-5,.02"
    assert "4 runs, of which 3 are already done" in cli(*flags).err
    assert [contents(folder) for folder in kept] == before
    assert (tf_lenet.load(lost).weights["w_out"] == weights["w_out"]).all()


def test_a_sweep_of_format_1_carries_on_with_the_same_rows_and_no_noise(tiny_flags):
    shutil.copytree(FIXTURES / "format_1_sweep", "sweep")
    (old,) = Path("sweep/runs").iterdir()
    before, table = contents(old), Path("sweep/results.csv").read_bytes() + b"my notes"
    Path("sweep/results.csv").write_bytes(table)
    done = run_process([*COMMAND, "sweep", *tiny_flags, "--seeds=2", "--json"])
    assert done.returncode == 0, done.stderr
    assert done.stderr.splitlines()[1] == "2 runs, of which 1 are already done."
    assert "Warning" not in done.stderr
    assert [run["data"]["held_out"] for run in json.loads(done.stdout)["runs"]] == [
        "first_rows"
    ] * 2
    assert contents(old) == before
    assert Path("sweep/earlier/run-1/results.csv").read_bytes() == table
    assert next(csv.DictReader(Path("sweep/results.csv").read_text().splitlines()))["runs"] == "2"


def test_a_run_that_lost_classes_to_validation_is_trained_again_and_kept(cli, tiny):
    images, labels, *test = few_digits()
    order = labels.argsort()
    write_idx_folder(Path("sorted"), [images[order], labels[order], *test])
    flags = ["sweep", f"--recipe={tiny['recipe']}", "--data_dir=sorted", "--seeds=1", "--json"]
    cli(*flags)
    (record,) = Path("sweep/runs").glob("*/run.json")
    record.write_text(json.dumps(json.loads(record.read_text()) | {"format_version": 1}))
    (record.parent / "notes.txt").write_text("mine")
    assert cli(*flags).json["runs"][0]["data"]["held_out"] == "stratified"
    assert tf_lenet.load(record.parent / "earlier/run-1").data.held_out == "first_rows"
    assert (record.parent / "notes.txt").read_text() == "mine"


def test_a_dask_cluster_needs_no_shared_disk(cli, tiny, tmp_path, monkeypatch):
    import distributed

    shutil.copytree(tiny["data_dir"], "data")
    Path("own.toml").write_text(TINY)
    (tmp_path / "elsewhere").mkdir()
    with monkeypatch.context() as patch:
        patch.chdir(tmp_path / "elsewhere")
        cluster = distributed.LocalCluster(
            n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None
        )
    with cluster, distributed.Client(cluster) as client:
        flags = ["--recipe=own.toml", "--data_dir=data", "--vary=layers.conv.kernel=3,[3,5]"]
        result = cli(
            "sweep", *flags, "--seeds=2", f"--scheduler={cluster.scheduler_address}", "--json"
        ).json
        assert list(client.run(lambda: "tensorflow" in sys.modules).values()) == [True, True]
    kernels = [run["settings"]["layers"][0]["kernel"] for run in result["runs"]]
    assert kernels == [3, 3, [3, 5], [3, 5]]
    assert len(os.listdir("sweep/runs")) == 4
    assert not os.listdir("elsewhere")


def test_a_process_that_dies_takes_no_other_task_with_it():
    with SeparateProcesses([{}, {}]) as pool:
        futures = [pool.submit(*task) for task in [(abs, -1), (os._exit, 1), (abs, -2), (abs, -3)]]
        with pytest.raises(LenetError, match="process died"):
            futures.pop(1).result()
        assert [future.result() for future in futures] == [1, 2, 3]


@pytest.mark.parametrize(
    ("flag", "message"),
    [
        ("--vary=steps", "KEY=V1,V2"),
        ("--vary=validation=0,1", "cannot vary"),
        ("--vary=layers.conv2.kernel=3,99", "conv2"),
        ("--vary=steps=5,5", "is the same as"),
        ("--vary=learning_rate=.01,0.01", "is the same as"),
        ("--vary=optimizer.type=Adam,adam", "is the same as"),
        ("--vary=optimizer.momentum=0,0.9", "`optimizer.momentum` would have no effect"),
        ("--recipe=fast --vary=optimizer.type=adam --vary=optimizer.momentum=0,.9", "no effect"),
        ("--steps=5 --vary=epochs=1,2", "would undo another setting of `steps`"),
        ("--vary=name=a,b", "cannot vary"),
        ("--seeds=0", "1 to 10,000"),
        ("--recipe=blog,textbook", "different data sets"),
    ],
)
def test_mistakes_are_refused_before_any_run(refusal, flag, message):
    assert message in refusal("sweep", *flag.split())
    assert not Path("sweep").exists()


def test_csv_keeps_text_as_text_and_numbers_as_numbers():
    assert (
        as_csv([{"a": "=1+1", "b": -1}, {"c": 'x,"y'}]) == b'a,b,c\r\n\'=1+1,-1,\r\n,,"x,""y"\r\n'
    )
