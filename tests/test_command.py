"""`sgdcurves advise`, from an untidy file to a trained model."""

import json
import re
import shlex
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest

from sgdcurves.__main__ import main

AWKWARD = 'a "b" $x_{$\\ {0} 面积'


@pytest.fixture
def flats(tmp_path, monkeypatch):
    """It has an identifier, names, dates, categories, gaps, and columns of very different size."""
    rng = np.random.default_rng(0)
    area, region = rng.uniform(300, 2000, 300).round(), rng.choice(["north", "south", "east"], 300)
    frame = pd.DataFrame(
        {
            "id": 900_000 + 37 * np.arange(300),
            "owner": [f"Owner {row}" for row in range(300)],
            "listed": pd.date_range("2024-01-01", periods=300),
            "area": area,
            "region": region,
            AWKWARD: rng.normal(0, 0.01, 300).round(5),
            "Rent": (area + 500 * (region == "north") + rng.normal(0, 100, 300)).round(2),
        }
    )
    frame.loc[[3, 4], "area"] = frame.loc[7, "Rent"] = np.nan
    monkeypatch.chdir(tmp_path)
    frame.to_csv("flats.csv", index=False, na_rep="NA")
    return frame


@pytest.fixture
def command(capsys):
    def run(line, status=0):
        assert main(["advise", *shlex.split(line)]) == status
        out, err = capsys.readouterr()
        assert not (out if status else err)
        return err if status else json.loads(out) if "--json" in line else out

    return run


def test_the_answer_is_near_least_squares_on_all_the_usable_columns(flats, command):
    result, rows = command("flats.csv --target rent --json"), flats.dropna(subset="Rent")
    x = pd.get_dummies(rows[["area", "region", AWKWARD]].fillna(rows.area.median())).to_numpy(float)
    least = np.mean((x @ np.linalg.lstsq(x, rows.Rent)[0] - rows.Rent) ** 2)
    assert result["least_mse"] == pytest.approx(least)
    assert least < result["expected_mse"] < 1.15 * least
    assert 0 < result["learning_rate"] < result["max_learning_rate"]
    assert result["rows"] == 299
    assert result["feature_names"] == [
        "area",
        "region=east",
        "region=north",
        "region=south",
        AWKWARD,
    ]
    for words in (
        "'id' (an identifier)",
        "'owner'",
        "'listed' (dates)",
        "Encoded",
        "Filled 2",
        "Dropped 1",
        "Standardised",
    ):
        assert words in " ".join(result["notes"])


@pytest.mark.slow
@pytest.mark.parametrize(
    "flags", ["--target rent", "--target=-1 --schedule cosine --batch-size 4", "--target region"]
)
def test_the_code_runs_as_pasted_from_any_folder(
    flats, command, pasted, flags, monkeypatch, tmp_path
):
    report, result = (command(f"flats.csv {flags} {more}") for more in ("", "--json"))
    assert report.startswith(f"Use learning rate {result['learning_rate']} ")
    assert result["code"]["sklearn"] in report and result["code"]["torch"] in report
    compile(result["code"]["torch"], "pasted", "exec")
    monkeypatch.chdir(tmp_path.parent)
    assert pasted(report, "scikit-learn")["loss"] == pytest.approx(result["expected_mse"], rel=0.1)


def test_a_flag_turns_each_step_off(flats, command):
    def names(flags):
        return command(f"flats.csv --target rent --json {flags}")["feature_names"]

    assert names("--no-encode") == ["area", AWKWARD]
    assert names("--keep-all --drop owner --drop listed 4") == ["id", "area", AWKWARD]
    assert command("flats.csv --target rent --json --missing drop")["rows"] == 297
    assert "--missing fill" in command("flats.csv --target rent --missing refuse", 2)
    report = command("flats.csv --target rent --no-standardise")
    assert report.startswith("Rescale the columns first") and "--standardise" in report


def test_the_remedy_in_a_message_works_as_pasted(flats, command):
    flats.rename(columns={"owner": "owner's name", "listed": "-day"}).to_csv(
        "flats.csv", index=False
    )
    line = "flats.csv --target rent --keep-all --drop id"
    remedy = re.search(r"pass (--drop .*)\.", command(line, 2))[1]
    assert command(f"{line} {remedy} --json")["feature_names"][0] == "area"


@pytest.mark.slow
def test_training_is_lengthened_only_if_it_has_to_be(command, tmp_path):
    rng = np.random.default_rng(0)
    x = rng.normal(size=(100, 1)) + 0.05 * rng.normal(size=(100, 2))
    np.savetxt(
        path := tmp_path / "twins.txt",
        np.c_[x, 20 * (x[:, 0] - x[:, 1]) + 0.3 * rng.normal(size=100)],
    )
    result = command(f"'{path}' --target -1 --json")
    assert result["epochs"] > 10 and result["expected_mse"] < 1.15 * result["least_mse"]
    assert command(f"'{path}' --target -1 --json --epochs 2")["steps"] == 200


@pytest.mark.parametrize(
    ("content", "flags", "message"),
    [
        ("x,y\n1,2\n12o,3\n4,5\n", "", r"row 3, column A \('x'\) holds the text '12o'.*--drop x"),
        ("a,1.5,9\nb,2.5,3\n", "", "no header.*--target -1"),
        ("x;y\n1,234;5\n", "", r"--decimal \. if it means 1234"),
        ("x,z\n1,2\n", "", "one of 'x', 'z', got 'y'"),
        ("name,y\na,1\nb,2\nc,3\n", "", "no feature is left.*'name'"),
        ("x,y\n" + "".join(f"{i % 5},name {i}\n" for i in range(30)), "", "30 different texts"),
        (None, "", "There is no file 'table.csv' in /"),
        ("x,y\n1,2\n", "--epochs 0", "epochs must be at least 1"),
        ("x,y\n1,2\n", "--momentum nan", "momentum must be finite"),
        ("x,y\n1,2\n", "--plot curve.docx", "--plot must end in"),
        ("x,y\n1,2\n", "--plot nowhere/curve.png", "folder that exists"),
    ],
)
def test_what_cannot_be_used_gets_status_2_and_its_cause(
    command, content, flags, message, tmp_path, monkeypatch
):
    monkeypatch.chdir(tmp_path)
    if content:
        (tmp_path / "table.csv").write_text(content)
    assert re.search(message, command(f"table.csv --target y --json {flags}", 2), re.DOTALL)


def test_names_stay_text(flats, command, pasted):
    name = shlex.quote(AWKWARD)
    assert command(f"flats.csv --target {name} --json --plot curve.svg")["target_name"] == AWKWARD
    with open("curve.svg", encoding="utf-8") as picture:
        assert "$x_{$" in picture.read()
    report = command(f"flats.csv --target rent --drop {name}")
    assert pasted(report, "scikit-learn")["features"].shape == (299, 4)
    flats.rename(columns={"region": "\x1b[31m\nred"}).to_csv("flats.csv", index=False)
    assert "\x1b" not in command("flats.csv --target rent")


def test_as_a_module_in_a_terminal_that_lacks_the_letters(flats, monkeypatch):
    monkeypatch.setenv("PYTHONIOENCODING", "ascii")
    start = [sys.executable, "-m", "sgdcurves", "advise"]
    assert "sgdcurves advise flats.csv --target rent" in subprocess.check_output(
        [*start, "--help"], text=True
    )
    assert "\\u9762" in subprocess.check_output(
        [*start, "flats.csv", "--target", AWKWARD], text=True
    )
