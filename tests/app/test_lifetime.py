"""A page's photos live exactly as long as it promises, and it says when they are gone."""

import os
import shutil

import pytest
from PIL import Image
from playwright.sync_api import expect
from stand_ins import until
from visitor import colour_of, settings_of

from tryon.settings import KEEP_MINUTES, MAX_GARMENTS
from tryon.ui.storage import GRACE


def test_expired_photos_leave_the_page_which_says_why(visit, quick, plain, stored, swept, monkeypatch):
    monkeypatch.setattr("tryon.ui.visits.GRACE", 10**6)  # so that the clock can leap while the page stays open
    shopper = visit(quick.address, plain.me, plain.red)
    shopper.try_on()
    quick.clock.now += 60 * KEEP_MINUTES - 1
    swept()
    shopper.checks_in()
    assert {"me.png", "red.png"} <= {path.name for path in stored()}
    quick.clock.now += 2
    until(lambda: not stored())
    shopper.button("Try it on").click()
    expect(shopper.notice("person")).to_be_visible()
    quick.clock.now += 2 * 60 * KEEP_MINUTES
    swept()
    shopper.checks_in()
    expect(shopper.notice("photos")).to_contain_text(f"unused for {KEEP_MINUTES} min")
    expect(shopper.page.locator("#person img, #garment img, #result img")).to_have_count(0)
    for name in ("Keep this and add another", "Download PNG"):
        expect(shopper.button(name)).to_be_disabled()
    shopper.upload("person", plain.me)
    shopper.upload("garment", plain.green)
    expect(shopper.notice("photos")).to_be_hidden()
    assert colour_of(shopper.try_on()) == plain.colours["green"]


def test_a_drop_is_said_and_loses_nothing_and_a_later_close_deletes(visit, quick, behind_proxy, plain, stored, swept):
    proxy = behind_proxy(quick.address)
    shopper = visit(proxy.address, plain.me, plain.red)
    shopper.field("Dress").check()
    quick.gate.shut()
    shopper.button("Try it on").click()
    expect(shopper.preview).to_be_attached()
    proxy.drop()
    expect(shopper.notice("connection")).to_contain_text("connection to the server is lost")
    quick.gate.open()
    until(lambda: any(path.name.startswith("try-on-") for path in stored()))
    assert settings_of(shopper.made(proxy.restore))["category"] == "dress"
    expect(shopper.notice("connection")).to_be_hidden()

    for _ in range(2):
        quick.clock.now += GRACE - 1
        swept()
        shopper.checks_in()
    assert colour_of(shopper.made(shopper.button("Another seed").click)) == plain.colours["red"]
    shopper.page.close()
    assert stored()
    until(lambda: setattr(quick.clock, "now", quick.clock.now + 1) or not stored())


def test_a_run_outlasts_the_reload_with_which_gradio_answers_a_lost_request(shopper, quick, plain):
    shopper.field("Dress").check()
    quick.gate.shut()
    shopper.button("Try it on").click()
    expect(shopper.preview).to_be_attached()
    shopper.page.route("**/gradio_api/run/*", lambda route: route.abort(), times=1)
    with shopper.page.expect_event("load"):
        shopper.field("Top").check()
    expect(shopper.preview).to_be_attached()
    expect(shopper.field("Dress")).to_be_checked()
    assert colour_of(shopper.made(quick.gate.open)) == plain.colours["red"]


def test_a_reload_keeps_everything_and_delete_then_leaves_nothing(shopper, plain, stored, tmp_path):
    page = shopper.page
    garments = [shutil.copy(plain.green, tmp_path / f"{n}.png") for n in range(MAX_GARMENTS + 2)]
    (tmp_path / "unreadable.jpg").write_text("not a picture")
    shopper.unfold("Several garments at once")
    shopper.choose("several", [tmp_path / "unreadable.jpg", *garments])
    expect(page.locator("#several .notice")).to_contain_text(["not a picture", "'8.png' was left", "'9.png' was left"])
    shopper.field("Dress").check()
    first = shopper.try_on()
    page.reload()
    expect(shopper.field("Dress")).to_be_checked()
    expect(shopper.photo("person")).to_have_attribute("alt", "me.png")
    assert settings_of(shopper.fetch(shopper.result)) == settings_of(first)
    expect(shopper.text("Out of date")).to_have_count(0)

    shopper.button("Delete my photos now").click()
    expect(shopper.notice("delete")).to_have_text("Your photos and results have been deleted from the server.")
    assert not stored()
    expect(page.locator("#person img, #result img")).to_have_count(0)


@pytest.mark.parametrize("how", ["delete", "close"])
def test_a_run_writes_nothing_after_its_visit_has_ended(shopper, quick, visit, plain, stored, how):
    quick.gate.shut()
    shopper.button("Try it on").click()
    expect(shopper.preview).to_be_attached()
    if how == "delete":
        shopper.button("Delete my photos now").click()
    else:
        shopper.page.close()
    until(lambda: setattr(quick.clock, "now", quick.clock.now + (how == "close") * GRACE) or not stored())
    quick.gate.open()
    visit(quick.address, plain.you, plain.green).try_on()  # runs are made in order
    assert len({path.parent.parent for path in stored()}) == 1
    assert not [path for path in stored() if "red" in path.name or path.name.startswith("me.")]


def test_delete_takes_half_an_upload_and_no_one_elses_copy(
    shopper, visit, quick, behind_proxy, plain, stored, tmp_path
):
    shopper.try_on()
    others, proxy = stored(), behind_proxy(quick.address)
    leaver = visit(proxy.address, plain.me, plain.red)
    Image.frombytes("RGB", (700, 700), os.urandom(700 * 700 * 3)).save(tmp_path / "large.png")
    proxy.allowance = 500_000
    leaver.choose("person", tmp_path / "large.png")
    until(lambda: "large.png" in {path.name for path in stored()})
    leaver.button("Delete my photos now").click()
    expect(leaver.notice("delete")).to_be_visible()
    assert stored() == others
    assert colour_of(shopper.made(shopper.button("Another seed").click)) == plain.colours["red"]
