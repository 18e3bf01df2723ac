"""The commands, run as users run them."""

import io
import json
import os
import signal
import subprocess
import sys
import zipfile

import polars as pl
import pytest

from cervirisk import load_model, simulate

QUICK_OPTIONS = ("--repeats", 1, "--refits", 0, "--jobs", 1)


@pytest.fixture(scope="module")
def cohort_path(tmp_path_factory):
    simulate(700).write_csv(path := tmp_path_factory.mktemp("cli") / "women.csv")
    return path


def test_study_then_predict_then_recalibrate(run_cli, cohort_path, tmp_path):
    output = run_cli(
        "study",
        cohort_path,
        "--out",
        tmp_path,
        "--target",
        "Citology",
        "--direction",
        "age=up",
        *QUICK_OPTIONS,
    )
    assert "simulated" in output.stdout and "Validating" in output.stderr
    results = json.loads((tmp_path / "results.json").read_text())
    assert list(results["methods"]) == ["recommended", "logistic", "forest", "average"]
    assert (results["rows"], results["target"], results["design"]["directions"]) == (
        700,
        "cytology",
        {"age": 1},
    )
    assert not (tmp_path / ".resume").exists() and pl.read_csv(tmp_path / "predictions.csv").height == 700

    model = tmp_path / "model.onnx"
    stdout = run_cli("predict", cohort_path, "--model", model, "--explain", "--capacity", 10).stdout
    scored, original = (
        pl.read_csv(source, infer_schema=False) for source in (io.StringIO(stdout), cohort_path)
    )
    assert scored[:, : original.width].equals(original) and (scored["see_first"] == "true").sum() == 10
    assert scored.columns[original.width :][:5] == ["risk", "risk_low", "risk_high", "risk_note", "reasons"]

    assert (
        "would replace"
        in run_cli("validate", "example", "--model", model, "--out", tmp_path, exit_code=2).stderr
    )
    run_cli("validate", "example", "--model", model, "--out", tmp_path / "new", "--recalibrate")
    card = load_model(tmp_path / "new/model.onnx").card
    assert (card.parent, card.target) == (load_model(model).id, "cytology")


def test_check_prints_json_and_plain_text(run_cli, tmp_path):
    (path := tmp_path / "t.csv").write_text(
        "[red]dose[/],\x1b[2Jsame,y\n" + "".join(f"{index % 9},1,{index % 2}\n" for index in range(40))
    )
    report = json.loads(run_cli("check", path, "--target", "y", "--json").stdout)
    assert (report["rows"], report["positives"], report["missing_cells"]) == (40, 20, 0)
    assert {"code", "severity", "columns", "rows", "message", "remedy"} <= set(report["findings"][0])
    output = run_cli("check", path, "--target", "y").stdout
    assert "[red]dose[/]" in output and "\x1b" not in output and "separated by commas" in output


@pytest.mark.parametrize("suffix", ["csv", "tsv", "xlsx", "parquet"])
def test_predict_writes_each_format_and_text_stays_text(run_cli, tmp_path, suffix):
    (path := tmp_path / "in.csv").write_text("=name,id,age,hiv\n=1+1,007,30,-1\n{=A1},008,41,yes\n")
    run_cli("predict", path, "--out", output_path := tmp_path / f"out.{suffix}")
    readers = {"xlsx": pl.read_excel, "parquet": pl.read_parquet}
    table = readers.get(
        suffix, lambda path: pl.read_csv(path, separator=",\t"[suffix == "tsv"], infer_schema=False)
    )(output_path)
    prefix = "" if suffix in readers else "'"
    assert (table.columns[0], *table.row(0)[:2], table["hiv"][0]) == (
        f"{prefix}=name",
        f"{prefix}=1+1",
        "007",
        "-1",
    )
    if suffix == "xlsx":
        with zipfile.ZipFile(output_path) as workbook:
            assert b"<f" not in workbook.read("xl/worksheets/sheet1.xml")


def test_a_failure_leaves_the_old_output_unchanged(run_cli, tmp_path):
    (invalid_path := tmp_path / "bad.csv").write_text("age,hiv\n" + "30,0\n" * 700_000 + "30,0,1\n")
    (output_path := tmp_path / "out.csv").write_text("yesterday")
    assert "row 700002" in run_cli("predict", invalid_path, "--out", output_path, exit_code=2).stderr
    assert output_path.read_text() == "yesterday" and sorted(tmp_path.iterdir()) == [
        invalid_path,
        output_path,
    ]


def test_bad_input_exits_with_2(run_cli, cohort_path, tmp_path):
    for arguments, message in [
        (("predict", tmp_path / "absent.csv"), "does not exist"),
        (("predict", cohort_path, "--model", cohort_path), "not a cervirisk model"),
        (("predict", cohort_path, "--out", cohort_path), "would replace"),
        (("study", cohort_path, "--out", cohort_path), "must be a directory"),
        (("study", cohort_path, "--out", tmp_path / "out", "--target", "bipsy"), 'Did you mean "biopsy"'),
    ]:
        assert message in run_cli(*arguments, exit_code=2).stderr
    assert not (tmp_path / "out").exists()


def test_predict_needs_neither_scikit_learn_nor_a_compiler(cohort_path):
    command = [sys.executable, "-X", "importtime", "-m", "cervirisk"]
    for arguments, forbidden_modules in (
        (["predict", cohort_path], {"sklearn", "numba", "scipy", "onnx"}),
        (["--help"], {"numpy"}),
    ):
        lines = subprocess.run(
            [*command, *arguments], capture_output=True, text=True, check=True
        ).stderr.splitlines()
        imported = {line.split("|")[-1].strip() for line in lines}
        assert "typer" in imported and not imported & forbidden_modules


def test_ctrl_c_stops_every_process_and_the_run_resumes(run_cli, cohort_path, tmp_path):
    arguments = ["study", str(cohort_path), "--repeats", "2", "--refits", "0", "--jobs", "2", "--out"]
    command = [sys.executable, "-m", "cervirisk", *arguments, tmp_path / "a"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True, start_new_session=True) as process:
        while "###" not in (line := process.stderr.readline()):
            assert line
        os.killpg(process.pid, signal.SIGINT)
        try:
            _, stderr = process.communicate(timeout=60)  # returns once no process holds the pipe
        finally:
            process.kill()
    assert process.returncode == 130 and "Traceback" not in stderr and "Warning" not in stderr
    assert not (tmp_path / "a/results.json").exists()
    assert "###" in run_cli(*arguments, tmp_path / "a").stderr.splitlines()[0]
    run_cli(*arguments, tmp_path / "b")
    assert (tmp_path / "a/results.json").read_bytes() == (tmp_path / "b/results.json").read_bytes()


def test_the_runtimes_telemetry_is_off(run_cli, cohort_path, tmp_path):
    """With telemetry enabled, onnxruntime keeps a device id and a queue of events in the home directory."""
    excluded_names = ("CI", "ORT_DISABLE_TELEMETRY", "XDG_CACHE_HOME")
    run_cli(
        "predict",
        cohort_path,
        env={name: value for name, value in os.environ.items() if name not in excluded_names}
        | {"HOME": str(tmp_path)},
    )
    assert not list(tmp_path.iterdir())


def test_a_reader_that_stops_early_is_no_error(tmp_path):
    simulate(20_000).write_csv(tmp_path / "long.csv")
    command = [sys.executable, "-m", "cervirisk", "predict", "long.csv"]
    with subprocess.Popen(command, cwd=tmp_path, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        assert process.stdout.readline().startswith(b"age,")
        process.stdout.close()
        assert process.stderr.read() == b""
    assert process.returncode != 2


def test_redirected_output_is_utf8_whatever_the_code_page(tmp_path, run_cli):
    path = tmp_path / "haɗari.csv"
    path.write_text("age,outcome\n" + "".join(f"{20 + index},{index % 2}\n" for index in range(40)))
    environment = os.environ | {"PYTHONIOENCODING": "cp1252"}
    process = run_cli("check", path, "--target", "outcome", env=environment, encoding="utf-8")
    assert "haɗari.csv" in process.stdout
