"""Which machines get klein, its memory at full size, its benchmark, and training on it."""

import json
from contextlib import nullcontext
from types import SimpleNamespace

import pytest
import torch

from tryon import TryOn, TryOnError, safety
from tryon.backbones import loading
from tryon.backbones.card import Options
from tryon.backbones.klein.loading import WORKING, Parts, assemble
from tryon.backbones.klein.text import truncated
from tryon.backbones.large import machine
from tryon.backbones.large.base import Base
from tryon.backbones.large.placement import GB, MemoryPlan, size_in_bytes
from tryon.backbones.large.visitors import Visitors
from tryon.benchmarks.klein import contender, random_parts, weightless
from tryon.benchmarks.large import measure
from tryon.cli import main

cuda = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA GPU")


@pytest.fixture
def card(monkeypatch):
    """Describes a GPU to the checks. Nothing is on disk, and the Hub may not be asked."""

    def card(name, gigabytes, capability):
        properties = SimpleNamespace(name=name, total_memory=gigabytes * GB)
        monkeypatch.setattr(torch.cuda, "get_device_properties", lambda _: properties)
        monkeypatch.setattr(torch.cuda, "get_device_capability", lambda _: capability)

    monkeypatch.delenv("SPACE_ID", raising=False)
    monkeypatch.setattr(Base, "local", lambda _: None)
    monkeypatch.setattr(Base, "missing_bytes", lambda _: pytest.fail("It asked the Hub."))
    monkeypatch.setattr(loading, "_components", lambda card, options: loading._check(card, options) or card.name)
    return card


@pytest.mark.parametrize("name", ["flux", "klein"])
@pytest.mark.parametrize(("gpu", "cause"), [(("T4", 16, (7, 5)), "T4 has no fused"), (("A2", 4, (8, 6)), "A2 has 4.0")])
def test_a_card_that_cannot_run_it_is_told_before_the_download(card, name, gpu, cause, caplog):
    card(*gpu)
    with pytest.raises(TryOnError, match=cause):
        loading.load(name, Options(device="cuda"))
    assert loading.load("auto", Options(device="cuda")) == "lite"
    assert cause in caplog.text
    assert "tryon serve" not in caplog.text


def test_a_host_without_room_for_what_the_card_leaves_is_told_too(card, monkeypatch):
    card("RTX 3060", 12, (8, 6))
    monkeypatch.setattr(Base, "missing_bytes", lambda _: 0)
    monkeypatch.setattr(Base, "count", lambda _: 17 * 10**9)
    monkeypatch.setattr("psutil.virtual_memory", lambda: SimpleNamespace(total=16 * GB))
    with pytest.raises(TryOnError, match="leaves 25 GB of klein's weights in host memory"):
        loading.load("klein", Options(device="cuda"))


def test_auto_takes_it_from_the_disk_and_a_space_without_a_secret_fetches_it(card, monkeypatch):
    def check(base, *_):
        if base.layout.title == "FLUX":
            raise TryOnError("There is no token.")

    card("L40", 48, (8, 9))
    monkeypatch.setattr(machine, "check_machine", check)
    with monkeypatch.context() as patch:
        patch.setenv("SPACE_ID", "someone/try-on")
        assert loading.load("auto", Options(device="cuda")) == "klein"
    monkeypatch.setattr(Base, "local", lambda base: base.layout.title == "klein")
    assert [loading.load("auto", Options(device=device)) for device in ("cuda", "cpu")] == ["klein", "lite"]


def test_a_base_of_the_other_model_is_named(base, mini):
    for name, folder in (("klein", mini["base"]), ("flux", base)):
        with pytest.raises(TryOnError, match="not a FLUX.2 klein" if name == "klein" else "lacks files"):
            TryOn.load(name, base=folder, device="cpu", safety_filter=False)


def test_at_full_size_a_12_gb_card_holds_the_whole_transformer_and_not_the_text_encoder():
    transformer, vae, qwen = (torch.nn.Module.to(model, torch.bfloat16) for model in weightless())
    counts = [sum(map(torch.numel, model.parameters())) for model in (transformer, vae, qwen)]
    assert counts == [3_875_544_576, 84_046_115, 4_022_468_096]
    others = 0.6 * GB + 0.45 * GB + size_in_bytes(vae)  # CUDA; perception and the content filter
    parts = Parts(transformer, vae, truncated(qwen.model), None, None)
    plan = MemoryPlan(12 - others / GB, working=WORKING)
    assert 0 < plan.room(torch.device("meta"), torch.bfloat16) - size_in_bytes(transformer) < size_in_bytes(parts.qwen)
    klein = assemble(parts, torch.device("meta"), MemoryPlan(working=WORKING))
    encoded = SimpleNamespace(
        references=[torch.empty(1, 32, 128, 96, device="meta")] * 2,
        text=torch.empty(1, 512, 7680, dtype=torch.bfloat16, device="meta"),
        unprompted=None,
    )
    assert klein.velocity(encoded, encoded.references[0], torch.ones((), device="meta")).shape == (1, 32, 128, 96)


@pytest.mark.parametrize("device", ["cpu", pytest.param("cuda", marks=cuda)])
def test_offloading_changes_no_pixel(base, photos, device):
    options = {"base": base, "device": device, "safety_filter": False}
    resident, offloaded = (TryOn.load("klein", **options, memory=memory) for memory in (None, 0.1))
    assert offloaded.backbone.placement.startswith("3 of 3 blocks offloaded")
    assert offloaded(*photos[:2], "hat", seed=0).raw == resident(*photos[:2], "hat", seed=0).raw


def test_a_visitor_computes_only_after_its_copy_and_beside_the_next_ones(monkeypatch):
    """The two streams are stand-ins that record what is asked of them."""
    log, blocks = [], [torch.nn.Linear(2, 2) for _ in range(2)]
    computing, copying = (
        SimpleNamespace(wait_stream=lambda _, name=name: log.append(name)) for name in ("wait", "free")
    )
    streams = SimpleNamespace(
        Stream=lambda: copying, current_stream=lambda: computing, stream=lambda _: nullcontext(log.append("copy"))
    )
    monkeypatch.setattr(torch, "get_device_module", lambda _: streams)
    expected, home = torch.nn.Sequential(*blocks)(x := torch.ones(2)), blocks[0].weight.data_ptr()
    Visitors(blocks, torch.device("cpu"))
    for block in blocks:
        block.register_forward_pre_hook(lambda *_: log.append("compute"))
    assert torch.equal(torch.nn.Sequential(*blocks)(x), expected)
    assert log == ["free", "copy", "wait", "free", "copy", "compute", "wait", "compute"]
    assert blocks[0].weight.data_ptr() == home


def test_the_content_filter_is_on_by_default(base, photos, classifier, monkeypatch):
    monkeypatch.setattr(safety, "NAME", classifier(normal=0.0, nsfw=9.0))
    with pytest.raises(TryOnError, match="content filter withheld"):
        TryOn.load("klein", base=base, device="cpu")(*photos[:2], "hat")


def test_the_benchmark_puts_it_beside_the_stock_pipeline(base, classifier, monkeypatch, capsys):
    monkeypatch.setattr(safety, "NAME", classifier(normal=1.0, nsfw=0.0))
    words = ["--model", "klein", "--base", str(base), "--variants", "default", "--size", "64", "80", "--repeats", "1"]
    assert main(["bench", *words]) == 0
    stock, ours = (line.split(" | ") for line in capsys.readouterr().out.splitlines()[-2:])
    assert (stock[0], ours[0]) == ("| klein, baseline", "| klein, default")
    assert float(ours[4]) == pytest.approx(float(stock[3]) / float(ours[3]), abs=0.03, rel=0.2)


def test_a_lora_and_an_oano_train_on_it_and_load(klein, base, photos, tmp_path):
    for name, photo in zip("abc", photos, strict=True):
        photo.resize((64, 64)).save(tmp_path / f"{name}.png")
    row = {
        f"{role}_file_name": f"../{name}.png" for role, name in zip(("person", "garment", "target"), "abc", strict=True)
    }
    (tmp_path / "train").mkdir()
    (tmp_path / "train" / "metadata.jsonl").write_text(json.dumps(row | {"category": "upper"}))
    run, adapter = tmp_path / "run", tmp_path / "run" / "idt.safetensors"
    words = [
        tmp_path,
        "-o",
        run,
        "--model",
        "klein",
        "--base",
        base,
        "--steps",
        2,
        "--batch-size",
        1,
        "--learning-rate",
        0.1,
    ]
    assert main(list(map(str, ["train", "idt", *words]))) == 0
    assert main(list(map(str, ["train", "oano", *words, "--adapter", adapter]))) == 0
    model = TryOn.load(
        base=base, device="cpu", safety_filter=False, adapter=adapter, oano_weights=run / "oano.safetensors"
    )
    pictures = [model(*photos[:2], "hat", oano=oano, seed=0).raw.tobytes() for oano in (True, False)]
    assert len({*pictures, klein(*photos[:2], "hat", seed=0).raw.tobytes()}) == 3


@pytest.mark.slow
def test_random_weights_are_whole():
    parts, qwen = random_parts(torch.bfloat16)
    assert not any(
        x.is_meta for model in (parts.transformer, parts.vae, qwen) for x in (*model.parameters(), *model.buffers())
    )


@cuda
def test_the_largest_canvas_fits_in_12_gb():
    device, plan = torch.device("cuda"), MemoryPlan(memory=11.4)
    torch.cuda.empty_cache()
    assert measure(contender(Options(), random=True).ours(plan, device), device, (1024, 1024), 6, 1).peak < 11.4
