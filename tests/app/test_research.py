"""The Compare and Noise tabs."""

import re
from pathlib import Path
from types import SimpleNamespace

import numpy as np
from playwright.sync_api import expect
from stand_ins import quick_model, until
from visitor import colour_of

from tryon.settings import Settings
from tryon.ui import pictures
from tryon.ui.jobs import Job
from tryon.ui.main_thread import MainThread
from tryon.ui.recording import comparison
from tryon.ui.records import Inputs, Photo, Worn
from tryon.ui.worker import Worker


def side(visitor, name):
    return visitor.page.locator(f'#compared img[src*="/{name}-"]')


def test_a_second_compare_replaces_the_first_and_raw_frames_can_be_chosen_meanwhile(shopper, quick, plain):
    shopper.tab("Compare")
    quick.gate.shut()
    shopper.button("Compare").click()
    expect(shopper.text("Picture 1 of 2, step 1 of 6")).to_be_visible()
    shopper.upload("garment", plain.green)
    shopper.button("Compare").click()
    shopper.field("Show the raw frames, before pasting back").check()
    expect(shopper.text("Starting…")).to_be_visible()
    quick.gate.open()
    expect(side(shopper, "left-raw-green")).to_be_visible()
    assert colour_of(shopper.fetch(side(shopper, "right"))) == plain.colours["green"]
    download = shopper.page.locator("#compared").get_by_role("button", name="Download").first
    raw, _ = shopper.download(download)
    shopper.field("Show the raw frames, before pasting back").uncheck()
    expect(side(shopper, "left-green")).to_be_visible()
    assert raw == shopper.download(download)[0].replace("left-", "left-raw-")


def test_noise_runs_leave_the_comparison_and_show_their_seed_legend_and_steps(shopper, plain, stored):
    page, strips = shopper.page, shopper.page.locator('img[src*="steps.png"]')
    shopper.tab("Compare")
    shopper.button("Compare").click()
    expect(side(shopper, "left")).to_be_visible()
    shopper.tab("Noise")
    shopper.unfold("How to wear it")
    for seed in range(6):
        shopper.field("Seed").fill(str(seed))
        shopper.button("Show the noise").click()
        expect(shopper.field("How it was made")).to_have_value(re.compile(f"Seed {seed}, "))
    until(lambda: sum(path.name == "steps.png" for path in stored()) == 1)
    sheet = np.asarray(shopper.fetch(strips))
    width, row = sheet.shape[1] // 6, pictures.HEADING + pictures.STRIP_HEIGHT
    assert all(tuple(sheet[row - 20, n * width + width // 2]) == plain.colours["red"] for n in range(6))
    assert len({sheet[30 : pictures.HEADING, n * width : (n + 1) * width].tobytes() for n in range(6)}) == 6

    legend = page.locator("#spectrum").get_by_text("With OANO")
    expect(legend).to_be_visible()
    inner, outer = legend.bounding_box(), page.locator("#spectrum").bounding_box()
    assert inner["y"] + inner["height"] <= outer["y"] + outer["height"]
    shopper.tab("Compare")
    assert colour_of(shopper.fetch(side(shopper, "left"))) == plain.colours["red"]


def test_the_noise_pictures_share_one_scale():
    noise = np.random.default_rng(0).normal(size=(4, 32, 32))
    plain, halved, added = (np.std(picture) for picture in pictures.noises(noise, noise / 2))
    assert 0.48 < halved / plain < 0.53
    assert 0.48 < added / plain < 0.53


def test_work_that_both_sides_share_is_charged_to_neither(plain, tmp_path, monkeypatch):
    """The stopwatch moves only in `decode`: by 700 ms the first time, and by 100 ms after that."""
    model, now = quick_model(), [0.0]
    decode = model.backbone.decode

    def timed(*arguments):
        now[0] += 0.1 if now[0] else 0.7
        return decode(*arguments)

    monkeypatch.setattr("tryon.compute.timer.time", SimpleNamespace(perf_counter=lambda: now[0]))
    monkeypatch.setattr(model.backbone, "decode", timed)
    worker, events = Worker([model], MainThread()), []
    job = Job("lite", plain.me, [[plain.red]], [Settings(seed=0)] * 2, timed=True)
    task = worker.task(job, events.append, worker.tasks.close)
    task.work(task)
    inputs = Inputs(
        None, (Worn(Photo("red.png", Path(), Path()), "auto", "", 1),), "lite", "0", None, ((6, "noise"),) * 2
    )
    table = comparison(inputs, events, tmp_path, "").times
    assert "| decode |  | 100 | 100 |" in table
    assert "| total | 700 | 100 | 100 |" in table
