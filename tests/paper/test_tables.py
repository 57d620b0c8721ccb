import csv
import json
import os
import subprocess
import sys

import numpy as np
import pytest
import torch

from tryon.evaluation.ablations import DINO_KID, DISTANCE, Scored, constant_scales
from tryon.evaluation.report import TOO_FEW, score_table
from tryon.evaluation.standard import StandardMetrics
from tryon.io import checkpoints
from tryon.io.photos import open_photo
from tryon.io.sheets import csv_table, markdown_table


def test_lite_gets_every_table_and_the_plot(command, lite_triplets, tmp_path):
    command(
        "eval",
        lite_triplets,
        "-o",
        tmp_path,
        "--model",
        "lite",
        "--metrics",
        "ssim",
        "--steps",
        2,
        30,
        "--starts",
        "closed-form",
    )
    tables = json.loads((tmp_path / "tables.json").read_text())
    assert tables["counts"] == {"all": 2, "upper": 2}
    scores = tables["tables"]["upper"]
    assert {"6 steps, OANO", "30 steps", "6 steps, OANO, no instruction", "6 steps, closed-form"} < scores.keys()
    assert len({row[DISTANCE]["mean"] for row in scores.values()}) == len(scores)
    assert scores["6 steps, OANO"]["SSIM"]["mean"] > 0.85
    assert (
        f"| upper (2) | 30 steps | {scores['30 steps'][DISTANCE]['mean']:.4f}" in (tmp_path / "tables.md").read_text()
    )
    assert "interval" not in scores["30 steps"][DISTANCE] and DINO_KID not in scores["30 steps"]
    assert TOO_FEW in (tmp_path / "tables.md").read_text()
    constants = {scale: scores[name][DISTANCE]["mean"] for name, scale in constant_scales(scores).items()}
    assert tables["best constant scale"] == min(constants, key=constants.get)
    assert open_photo(tmp_path / "steps.png").width > 400


def test_each_case_and_seed_is_a_row_and_a_researchers_start_is_a_variant(
    command, flux_triplets, flux_options, tmp_path
):
    (tmp_path / "mine.py").write_text("def half(noise, outfit):\n    return noise / 2\n")
    own, out = f"{tmp_path / 'mine.py'}:half", tmp_path / "out"
    words = "--steps", 6, "--seeds", 2, "--limit", 1, "--no-safety-filter", "--starts", own, "inversion"
    command("eval", flux_triplets, "-o", out, *flux_options, *words)
    rows = list(csv.DictReader((out / "cases.csv").read_text().splitlines()))
    by_variant = {row["variant"]: [float(r[DISTANCE]) for r in rows if r["variant"] == row["variant"]] for row in rows}
    assert len({row["seed"] for row in rows}) == 2
    assert by_variant[f"6 steps, {own}"] == by_variant["6 steps, scaled:0.5"] != by_variant["6 steps, inversion"]
    table = json.loads((out / "tables.json").read_text())["tables"]["all"]
    assert table["6 steps"][DISTANCE]["mean"] == pytest.approx(np.mean(by_variant["6 steps"]))


def test_intervals_are_paired():
    rng, cases = np.random.default_rng(0), []
    for hardness in rng.uniform(0.1, 0.5, 60):
        scores = {"on": {DISTANCE: hardness}, "off": {DISTANCE: hardness * rng.normal(1.03, 0.01)}}
        features = {name: {"dino": torch.tensor(rng.normal(size=4))} for name in ("on", "off", "real")}
        cases.append(Scored("", "upper", {0: scores}, features, features["real"], []))
    on, off = (row[DISTANCE] for row in score_table(cases, StandardMetrics([], torch.device("cpu"))).values())
    assert on["interval"][1] > off["mean"]  # unpaired, the gap would be lost
    assert 0.025 < off["change interval"][0] < off["change"] < off["change interval"][1] < 0.035


def test_fid_and_kid_grow_with_the_gap_between_features():
    metrics, generator = StandardMetrics([], torch.device("cpu")), torch.Generator().manual_seed(0)
    metrics.names = "fid", "kid"
    real, like = torch.randn(2, 200, 8, generator=generator)
    near, far = metrics.between_sets(real, like), metrics.between_sets(real, like + 1)
    assert near["FID"] < 0.5
    assert far["FID"] == pytest.approx(8, abs=1)
    assert abs(near["KID"]) < 0.1 < 1 < far["KID"]


def test_a_file_name_stays_text_in_a_table():
    row = markdown_table(["a"], [["x|<b>\n[y](z)"]]).splitlines()[2]
    assert row == r"| x\|\<b\> [y]\(z) |"
    assert csv_table(["a", "b"], [["=1+1", -2], ['x,"y"', ""]]) == 'a,b\r\n\'=1+1,-2\r\n"x,""y""",\r\n'


@pytest.mark.slow
def test_two_processes_give_one_processs_triplets_and_tables(
    command, dress_code, flux_triplets, flux_options, tmp_path
):
    model = *flux_options, "--no-safety-filter"
    commands = [
        ["data", "triplets", dress_code, "-o", tmp_path / "set", "--steps", 6, *model],
        ["train", "idt", tmp_path / "set", "-o", tmp_path, "--steps", 2, "--batch-size", 2, *flux_options],
        ["eval", flux_triplets, "-o", tmp_path / "two", "--steps", 6, "--limit", 3, *model],
    ]
    script = tmp_path / "all.py"
    script.write_text(
        "from accelerate import PartialState\nfrom tryon.cli import main\n"
        f"for words in {[list(map(str, words)) for words in commands]}:\n"
        "    assert main(words) == 0 and PartialState().num_processes == 2\n"
    )
    launch = [sys.executable, "-m", "accelerate.commands.launch", "--multi_gpu", "--num_processes", "2"]
    environment = os.environ | {"CUDA_VISIBLE_DEVICES": "", "OMP_NUM_THREADS": "1"}
    subprocess.run([*launch, "--main_process_ip", "127.0.0.1", script], env=environment, check=True, timeout=600)

    for split in ("train", "test"):
        ours, theirs = ((folder / split / "metadata.jsonl").read_text() for folder in (tmp_path / "set", flux_triplets))
        assert ours == theirs
    assert checkpoints.load(tmp_path / "idt-state.safetensors", "training state")[1]["step"] == 2
    command(*commands[2], "-o", tmp_path / "one")
    one, two = (json.loads((tmp_path / name / "scores.json").read_text()) for name in ("one", "two"))
    assert two == pytest.approx(one, rel=0.02)
