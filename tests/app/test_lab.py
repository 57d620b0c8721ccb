"""Compare with any start, a grid of seeds, scores, the zoom and the download. The model is the real one."""

import csv
import io
import json
import zipfile

import numpy as np
import pytest
from PIL import Image
from playwright.sync_api import expect
from visitor import settings_of

from tryon.evaluation.ablations import DISTANCE
from tryon.ui import pictures, running


def choose(visitor, label, start):
    visitor.field(label).fill(start)
    visitor.field(label).press("Enter")


def test_a_researcher_compares_their_own_start_over_seeds(cache, visit, model, person, garment, tmp_path, monkeypatch):
    monkeypatch.setitem(model.starts, "mine.py:negated", lambda noise, outfit: -noise)
    Image.open(person).reduce(2).save(small := tmp_path / "me.png")
    model(small, garment, seed=8, start="scaled:0.3").save(tmp_path / "real.png")
    with running(model) as address:
        visitor = visit(address, small, garment)
        page = visitor.page
        visitor.unfold("How to wear it")
        visitor.field("Seed").fill("7")
        visitor.tab("Compare")
        choose(visitor, "Left start", "inversion")
        visitor.button("Compare").click()
        expect(visitor.notice("start")).to_contain_text("needs a real photo")
        choose(visitor, "Left start", "scaled:0.3")
        expect(visitor.notice("start")).to_be_hidden()
        visitor.unfold("More seeds")
        page.get_by_role("spinbutton", name="for Seeds").fill("2")
        visitor.field("More starts").click()
        page.get_by_role("option", name="mine.py:negated").click()
        visitor.upload("real", tmp_path / "real.png")
        visitor.button("Compare").click()
        expect(page.locator("#scores tbody tr")).to_have_count(3)
        expect(page.locator("#grid img")).to_be_visible()
        assert settings_of(visitor.fetch(page.locator('#compared img[src*="/left-"]')))["start"] == "scaled:0.3"

        with page.expect_download() as download:
            visitor.button("Download the figure, numbers and settings").click()
        with zipfile.ZipFile(download.value.path()) as bundle:
            rows = list(csv.DictReader(bundle.read("scores.csv").decode().splitlines()))
            settings, figure = (
                json.loads(bundle.read("settings.json")),
                Image.open(io.BytesIO(bundle.read("figure.png"))),
            )
        starts = "scaled:0.3", "oano", "function <lambda>"
        assert [(each["seed"], each["start"]) for each in settings] == [(n, start) for n in (7, 8) for start in starts]
        assert figure.height == 2 * (pictures.GRID_HEIGHT + pictures.HEADING)
        distances = [float(row[DISTANCE]) for row in rows]
        assert np.argmin(distances) == 3
        numbers = np.mean(distances[::3]), np.std(distances[::3], ddof=1)
        expect(page.locator("#scores tbody tr").first.locator("td")).to_contain_text([f"{n:.4f}" for n in numbers])

        left = page.locator(".zoom figure").first
        before = left.evaluate("pane => pane.scrollTop")
        assert before > 0
        left.press("ArrowUp")
        page.wait_for_function(
            """before => {
                const [left, right] = document.querySelectorAll(".zoom figure");
                return left.scrollTop < before - 20 && Math.abs(left.scrollTop - right.scrollTop) <= 1;
            }""",
            arg=before,
        )


def test_the_zoom_opens_at_the_largest_difference_and_not_at_a_speck():
    left = np.zeros((200, 100, 3), np.uint8)
    right = left.copy()
    right[140:160, 20:40], right[5, 90] = 60, 255
    x, y = pictures.most_different(left, right)
    assert (x, y) == pytest.approx((0.3, 0.75), abs=0.06)
    assert pictures.most_different(left, left) == (0.5, 0.5)
