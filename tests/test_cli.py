import json
import shutil
import subprocess
import sys

import numpy as np
import pytest
from PIL import Image

from tryon.cli import data, evaluate, main, train, use


@pytest.fixture
def run(model, monkeypatch, capsys):
    monkeypatch.setattr(use, "load_model", lambda args: model)

    def run(*words):
        try:
            status = main(["run", *map(str, words)])
        except SystemExit as stop:
            status = stop.code
        return status, capsys.readouterr().err.splitlines()

    return run


def test_the_command_gives_the_same_picture_as_python(run, model, person, garment, tmp_path):
    assert run(person, garment, "-o", tmp_path / "new" / "a.png", "--seed", 4, "--no-oano", "--steps", 8) == (0, [])
    expected = model(person, garment, seed=4, oano=False, steps=8)
    with Image.open(tmp_path / "new" / "a.png") as saved:
        assert np.array_equal(saved, expected.image)
        assert json.loads(saved.info["tryon"]) == expected.settings


def test_several_garments_keep_their_own_files_and_fail_alone(run, person, garment, tmp_path):
    namesake = shutil.copy(garment.with_name("leather-jacket.jpg"), tmp_path / garment.name)
    status, errors = run(person, garment, tmp_path / "gone.jpg", namesake, "-o", tmp_path / "out")
    assert (status, errors) == (1, ["The garment photo 'gone.jpg' does not exist."])
    assert sorted(path.name for path in (tmp_path / "out").iterdir()) == ["oxford-shirt-2.png", "oxford-shirt.png"]


def test_an_input_is_never_overwritten(run, person, garment, tmp_path):
    copy = shutil.copy(garment, tmp_path / "shirt.png")
    for out in (copy, tmp_path):
        status, (error,) = run(person, copy, "-o", out)
        assert (status, "overwrite" in error) == (1, True)
    assert copy.read_bytes() == garment.read_bytes()


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        (["--steps", 99], "steps"),
        (["--steps", "many"], "--steps"),
        (["--category", "hat"], "hat"),
        (["-o", "a.pdf"], "a.pdf"),
    ],
)
def test_a_bad_argument_gets_one_line(run, person, garment, tmp_path, words, cause):
    status, (error,) = run(person, garment, "-o", tmp_path / "a.png", *words)
    assert status != 0
    assert cause in error
    assert not list(tmp_path.iterdir())


@pytest.mark.slow
def test_the_benchmark_times_a_feature_through_python_and_the_app(capsys):
    words = ["--sizes", "medium", "--features", "try-on", "--through", "python", "app", "--repeats", "1"]
    assert main(["bench", *words]) == 0
    rows = [[cell.strip() for cell in line.split("|")[1:-1]] for line in capsys.readouterr().out.splitlines()]
    timed = {row[2]: row for row in rows if row[:1] == ["Try-on"]}
    assert timed.keys() == {"python", "app"}
    assert all(float(cell) > 0 for row in timed.values() for cell in row[3:5])
    assert "sampling" in timed["python"][5]
    assert "App / Python" in [row[0] for row in rows if row]


def test_every_stage_of_the_paper_defaults_to_the_same_model(monkeypatch):
    given = []
    for module, name in ((data, "make_triplets"), (data, "make_noise_pairs"), (train, "train"), (evaluate, "evaluate")):
        monkeypatch.setattr(module, name, given.append)
    for words in ("data triplets", "train idt", "data noise", "train oano", "eval"):
        assert main([*words.split(), "in", "-o", "out"]) == 0
    assert [args.model for args in given] == 5 * ["auto"]


def test_training_leaves_the_callers_arithmetic_as_it_was(tmp_path):
    assert main(["train", "perception", str(tmp_path), "-o", str(tmp_path / "run")]) == 1
    assert sys.float_info.min / 2 > 0


def test_a_bare_command_serves_on_localhost(monkeypatch):
    served = []
    monkeypatch.setattr(use, "serve", served.append)
    assert main([]) == main(["--port", "9000"]) == 0
    assert [(args.host, args.port) for args in served] == [("127.0.0.1", None), ("127.0.0.1", 9000)]


@pytest.mark.slow
def test_the_command_ends_without_a_list_of_leaks(person, garment, tmp_path):
    words = ["run", person, garment, "-o", tmp_path / "result.png", "--model", "lite"]
    done = subprocess.run([sys.executable, "-m", "tryon", *words], capture_output=True, text=True, check=True)
    assert "result.png" in done.stdout
    assert "leaked" not in done.stderr
