"""Who waits for whom, and how GPU time is reserved."""

from dataclasses import replace
from threading import Event
from types import SimpleNamespace

import gradio as gr
import pytest
from gradio_client import handle_file
from stand_ins import PATIENCE, quick_model, until

from tryon import TryOn, TryOnError
from tryon.settings import Settings
from tryon.ui import running
from tryon.ui.jobs import Failed, Job, Made
from tryon.ui.main_thread import MainThread
from tryon.ui.worker import Worker
from tryon.ui.zero_gpu import refusal


def events_of(worker, job):
    events, done = [], Event()
    worker.tasks.add(worker.task(job, events.append, done.set))
    assert done.wait(PATIENCE)
    worker.tasks.close()
    return events


@pytest.mark.parametrize(("name", "seconds"), [("flux", [28] * 4), ("klein", [34] * 2)])
def test_time_is_reserved_a_garment_at_a_time_and_gives_the_same_pictures(plain, name, seconds):
    asked = []

    def gpu(work, duration):
        return lambda *arguments: asked.append(duration(*arguments)) or work(*arguments)

    job = Job(name, plain.me, [[plain.red, plain.blue], [plain.green, plain.blue]], [Settings(steps=20, seed=0)])
    reserved, local = (
        [
            event.result
            for event in events_of(Worker([quick_model(name)], MainThread(), way), job)
            if isinstance(event, Made)
        ]
        for way in (gpu, None)
    )
    assert asked == seconds
    assert [result.category for result in reserved] == ["lower+upper"] * 2
    assert [(r.settings, r.image.tobytes()) for r in reserved] == [(r.settings, r.image.tobytes()) for r in local]


def test_a_long_comparison_is_split_and_a_bad_one_reserves_nothing(plain, person):
    asked = []

    def gpu(work, duration):
        return lambda *arguments: asked.append(duration(*arguments)) or work(*arguments)

    worker, job = Worker([quick_model("flux")], MainThread(), gpu), Job("flux", plain.me, [[plain.red]], [Settings()])
    for change, cause in (({"sides": [Settings(start="svd")]}, "has none"), ({"real": person}, "same shape")):
        with pytest.raises(TryOnError, match=cause):
            worker.task(replace(job, **change), print, print)
    events = events_of(worker, replace(job, sides=[Settings(steps=steps) for steps in (30, 6, 6, 30)], previews=False))
    assert asked == [37, 21, 37]
    assert [made.result.steps for made in events] == [30, 6, 6, 30]


def test_on_zero_gpu_lite_stays_off_the_thread_on_which_cuda_is_emulated(plain):
    main = SimpleNamespace(relay=lambda _: pytest.fail("It went to the main thread."))
    worker = Worker([quick_model()], main, lambda work, duration: work)
    assert isinstance(events_of(worker, Job("lite", plain.me, [[plain.red]], [Settings()]))[-1], Made)


def test_a_reservation_that_is_too_long_is_named():
    failed = refusal(gr.Error("The requested GPU duration (339s) is larger", title="ZeroGPU illegal duration"), "lite")
    assert failed == Failed(
        "This needs more GPU time than your account may reserve at once: take fewer steps.", "steps"
    )


@pytest.mark.parametrize("on_zero_gpu", [False, True])
def test_lite_never_waits_behind_a_gpu_job(cache, connect, plain, monkeypatch, on_zero_gpu):
    monkeypatch.setattr(TryOn, "companion", lambda _: quick_model())
    large, photos, entered = quick_model("klein"), (handle_file(plain.me), handle_file(plain.red)), []
    large.backbone.gate.shut()

    def gpu(work, duration):
        return lambda *arguments: entered.append(1) or work(*arguments)

    with running(large, gpu=gpu if on_zero_gpu else None) as address:
        client = connect(address)
        held = [client.submit(*photos, api_name="/tryon") for _ in range(3)]
        until(lambda: len(entered) == 3 if on_zero_gpu else large.backbone.gate.waiting)  # ZeroGPU queues them itself
        assert client.predict(*photos, model="lite", api_name="/tryon")[1]["model"] == "lite"
        assert not any(job.done() for job in held)
        large.backbone.gate.open()
        assert [job.result()[1]["model"] for job in held] == ["klein"] * 3
