"""Choosing and fetching FLUX, against a Hub that the tests serve on localhost."""

import hashlib
import json
import re
import runpy
import shutil
import threading
from dataclasses import replace
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from types import SimpleNamespace

import huggingface_hub as hub
import pytest
import torch

from tryon import TryOn, TryOnError, safety
from tryon.backbones import loading
from tryon.backbones.flux.files import ADAPTER, BASE, Files
from tryon.backbones.large import base as files
from tryon.cli import main
from tryon.io.fingerprints import fingerprint
from tryon.io.hub import model_folder
from tryon.oano import OANO

COMMIT = 40 * "a"
ADAPTER_REPO, ADAPTER_FILE = ADAPTER.rsplit("/", 1)


class Hub(BaseHTTPRequestHandler):
    def do_GET(self):
        path = self.path.split("?")[0]
        repo = next((name for name in self.server.repos if f"/{name}" in path), None)
        content, token = self.server.repos.get(repo), self.headers.get("Authorization", "").removeprefix("Bearer ")
        if path == "/xet-token":
            access = {"Cas-Url": hub.constants.ENDPOINT, "Access-Token": "none", "Token-Expiration": 2**40}
            return self.answer(200, b"{}", {f"X-Xet-{name}": value for name, value in access.items()})
        if repo is None:
            return self.answer(404, headers={"X-Error-Code": "RepoNotFound"})
        if repo == BASE and ("/resolve/" in path or path.endswith("auth-check")) and token != "licensed":
            return self.answer(403 if token == "unlicensed" else 401, headers={"X-Error-Code": "GatedRepo"})
        if "/resolve/" in path:
            name = path.split("/resolve/")[1].split("/", 1)[1]
            if self.command == "GET":
                self.server.fetched.append(name)
            tag = hashlib.sha1(content[name]).hexdigest()
            headers = {"X-Repo-Commit": COMMIT, "ETag": f'"{tag}"'}
            if self.server.xet:  # this server is then also the storage, and has nothing in it
                headers |= {"X-Xet-Hash": 64 * "b", "X-Xet-Refresh-Route": f"{hub.constants.ENDPOINT}/xet-token"}
            return self.answer(200, content[name], headers)
        listing = [
            {"type": "file", "path": name, "rfilename": name, "size": len(data), "oid": hashlib.sha1(data).hexdigest()}
            for name, data in content.items()
        ]
        about = listing if "/tree/" in path else {"id": repo, "sha": COMMIT, "siblings": listing}
        return self.answer(200, json.dumps(about).encode())

    do_HEAD = do_GET

    def answer(self, status, body=b"", headers=None):
        self.send_response(status)
        for name, value in {"Content-Length": len(body), **(headers or {})}.items():
            self.send_header(name, str(value))
        self.end_headers()
        self.wfile.write(body if self.command == "GET" else b"")

    def log_message(self, *_):
        pass


@pytest.fixture
def server(mini, flux, classifier, tmp_path, monkeypatch):
    server = ThreadingHTTPServer(("127.0.0.1", 0), Hub)
    base = {p.relative_to(mini["base"]).as_posix(): p.read_bytes() for p in mini["base"].rglob("*") if p.is_file()}
    adapters = {ADAPTER_FILE: mini["adapter"].read_bytes(), "omnitry_v1_clothes.safetensors": b"another"}
    server.repos, server.fetched = {BASE: base | {"flux1-fill-dev.safetensors": b"again"}, ADAPTER_REPO: adapters}, []
    server.xet = False
    threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()

    address = f"http://127.0.0.1:{server.server_port}"
    template = address + "/{repo_id}/resolve/{revision}/{filename}"
    settings = {"ENDPOINT": address, "HUGGINGFACE_CO_URL_TEMPLATE": template, "HF_HUB_OFFLINE": False}
    for name, value in (settings | {"HF_HUB_CACHE": str(tmp_path), "HF_TOKEN_PATH": str(tmp_path / "none")}).items():
        monkeypatch.setattr(hub.constants, name, value)
    monkeypatch.setattr(hub.hf_api.api, "endpoint", address)
    monkeypatch.setenv("NO_PROXY", "127.0.0.1")
    monkeypatch.setenv("HF_TOKEN", "licensed")
    monkeypatch.delenv("SPACE_ID", raising=False)
    monkeypatch.setattr(safety, "NAME", classifier(normal=1.0, nsfw=0.0))
    monkeypatch.setattr(loading.Encoder, "load", lambda *_: flux.perception.encoder)
    monkeypatch.setattr("tryon.backbones.lite.loading.load", lambda *_: flux.drafter.backbone)
    yield server
    server.shutdown()
    server.server_close()


def test_only_the_needed_files_are_fetched_and_then_it_works_offline(server, flux, drawings):
    assert not Files().on_disk()
    TryOn.load("flux", device="cpu")
    assert "transformer/diffusion_pytorch_model.safetensors" in server.fetched
    assert [name for name in server.fetched if "/" not in name] == [ADAPTER_FILE]
    server.repos = {}
    model = TryOn.load("flux", device="cpu", adapter=ADAPTER_REPO)
    assert model(*drawings, steps=6, seed=0).raw == flux(*drawings, steps=6, seed=0).raw


def test_an_interrupted_download_is_not_on_disk_and_goes_on(server):
    Files().adapter_file()
    (Files().model.folder() / "vae" / "diffusion_pytorch_model.safetensors").unlink()
    assert not Files().on_disk()
    TryOn.load("flux", device="cpu")
    assert Files().on_disk()


@pytest.mark.parametrize(
    ("token", "cause"),
    [
        ("", "needs a Hugging Face token.*hf auth login"),
        ("stale", "refused your token"),
        ("unlicensed", "not accepted"),
    ],
)
def test_each_refusal_by_the_hub_has_its_sentence(server, monkeypatch, token, cause):
    monkeypatch.setenv("HF_TOKEN", token)
    with pytest.raises(TryOnError, match=cause):
        TryOn.load("flux", device="cpu")
    assert not server.fetched


def test_no_network(server):
    server.shutdown()
    server.server_close()
    with pytest.raises(TryOnError, match="cannot be reached"):
        TryOn.load("flux", device="cpu")


def test_too_little_disk(server, monkeypatch):
    monkeypatch.setattr(files.shutil, "disk_usage", lambda _: SimpleNamespace(free=files.SPARE + 10**6))
    with pytest.raises(TryOnError, match="GB of disk.*HF_HOME"):
        TryOn.load("flux", device="cpu")
    assert not server.fetched


def test_the_filter_and_the_adapter_are_checked_before_the_large_download(server, classifier):
    with pytest.raises(TryOnError, match="no label"):
        TryOn.load("flux", device="cpu", safety_filter=classifier(cat=0.0, dog=0.0))
    with pytest.raises(TryOnError, match="not a safetensors file"):
        TryOn.load("flux", device="cpu", adapter=f"{ADAPTER_REPO}/omnitry_v1_clothes.safetensors")
    assert server.fetched == ["transformer/config.json", "omnitry_v1_clothes.safetensors"]


@pytest.mark.parametrize(
    ("wrong", "cause"),
    [
        ({"base": "nobody/nothing"}, "no such model"),
        ({"base": "/no/such/folder"}, "neither a folder nor a Hub id"),
        ({"adapter": "run/mine.safetensors"}, "does not exist"),
        ({"adapter": f"{ADAPTER_REPO}/v9.safetensors"}, "has no file v9"),
        ({"quantization": "int3"}, "one of nf4, fp8"),
        ({"quantization": "fp8"}, "fp8 needs an"),
        ({"weights": "lite.safetensors"}, "takes no weights: that is for lite"),
    ],
)
def test_a_wrong_choice_is_named(server, wrong, cause):
    with pytest.raises(TryOnError, match=cause):
        TryOn.load("flux", device="cpu", **wrong)
    assert not server.fetched


def test_a_folder_that_lacks_a_shard_is_refused(mini, tmp_path):
    base = shutil.copytree(mini["base"], tmp_path / "base")
    shards = {"weight_map": {"a": "model.safetensors", "b": "model-2.safetensors"}}
    (base / "text_encoder_2" / "model.safetensors.index.json").write_text(json.dumps(shards))
    with pytest.raises(TryOnError, match="lacks files"):
        TryOn.load("flux", **mini | {"base": base})


@pytest.fixture
def auto(server, monkeypatch):
    """What "auto" takes on a machine with CUDA. FLUX itself is loaded on the CPU."""
    components, card = loading._components, SimpleNamespace(name="RTX 3060", total_memory=12 * 2**30)
    monkeypatch.setattr(torch.cuda, "get_device_properties", lambda _: card)
    monkeypatch.setattr(torch.cuda, "get_device_capability", lambda _: (8, 6))
    monkeypatch.setattr(loading, "_components", lambda card, options: components(card, replace(options, device="cpu")))
    return lambda device="cuda": TryOn.load(device=device, dtype=torch.float32).backbone.card.name


def test_auto_starts_no_download(auto, server, caplog):
    assert auto() == "lite"
    assert re.findall("tryon serve.*", caplog.text) == ["tryon serve --model klein"]
    assert not server.fetched
    TryOn.load("flux", device="cpu")
    assert (auto(), auto("cpu")) == ("flux", "lite")
    assert "needs a CUDA GPU" in caplog.text


def test_a_space_fetches_flux_if_it_has_the_secret(auto, monkeypatch, caplog):
    monkeypatch.setenv("SPACE_ID", "someone/try-on")
    monkeypatch.setenv("HF_TOKEN", "")
    assert auto() == "lite"
    assert "set HF_TOKEN" in caplog.text
    monkeypatch.setenv("HF_TOKEN", "licensed")
    assert auto() == "flux"


def test_a_space_falls_back_when_a_download_through_xet_fails(auto, server, monkeypatch, tmp_path, caplog):
    monkeypatch.setenv("SPACE_ID", "someone/try-on")
    monkeypatch.setenv("HF_XET_CACHE", str(tmp_path / "xet"))
    monkeypatch.setattr(hub.constants, "HF_HUB_DISABLE_XET", False)
    server.xet = True
    assert auto() == "lite"
    assert f"The download of {BASE} failed" in caplog.text


def test_without_cuda_nothing_is_downloaded_unasked(server, monkeypatch, capsys, drawings, tmp_path):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    monkeypatch.setattr(torch.version, "cuda", None)
    with pytest.raises(TryOnError, match="needs a CUDA GPU.*this torch, which has no CUDA"):
        TryOn.load("flux")
    row = dict.fromkeys(["person_file_name", "garment_file_name", "target_file_name"], str(drawings[0]))
    for split in ("train", "test"):
        (tmp_path / split).mkdir()
        (tmp_path / split / "metadata.jsonl").write_text(json.dumps(row | {"category": "upper"}))
    for words in (["run", *drawings], ["eval", tmp_path], ["train", "idt", tmp_path], ["data", "noise", tmp_path]):
        assert main([*map(str, words), "-o", str(tmp_path / "out"), "--model", "flux"]) == 1
        assert "needs a CUDA GPU" in capsys.readouterr().err
    assert not server.fetched


def test_a_cpu_without_the_memory_is_refused_before_loading(server, mini, monkeypatch):
    monkeypatch.setattr("psutil.virtual_memory", lambda: SimpleNamespace(available=10**5))
    for where in ({}, mini):
        with pytest.raises(TryOnError, match="GB of memory"):
            TryOn.load("flux", device="cpu", **where)
    assert not server.fetched


@pytest.mark.parametrize("name", ["vae/diffusion_pytorch_model.safetensors", "tokenizer_2/tokenizer.json"])
def test_a_truncated_file_is_named_with_the_command_that_mends_it(server, name):
    path = Files().model.folder() / name
    path.write_bytes(path.read_bytes()[:-99])
    with pytest.raises(TryOnError, match=f"damaged.*hf download {BASE} {name} --force-download"):
        TryOn.load("flux", device="cpu")


def test_a_mirrors_endless_timeout_does_not_stop_a_download(server, monkeypatch):
    monkeypatch.setattr(hub.constants, "HF_HUB_ETAG_TIMEOUT", 1_500_000_000)
    runpy.run_path(model_folder.__code__.co_filename)
    assert Files().adapter_file().is_file()


def test_a_small_models_damaged_file_is_fetched_again(server):
    server.repos["some/model"] = {"config.json": b"{}", "model.safetensors": server.repos[ADAPTER_REPO][ADAPTER_FILE]}
    path = model_folder("some/model") / "model.safetensors"
    whole = path.read_bytes()
    path.write_bytes(whole[:-99])
    assert (model_folder("some/model") / path.name).read_bytes() == whole
    assert server.fetched == ["config.json", path.name, path.name]


def test_an_oano_is_refused_by_another_base_of_the_same_architecture(server, flux, mini, other_base, tmp_path):
    OANO(16, 32).save(tmp_path / "oano", "flux", flux.backbone.weights)
    assert TryOn.load("flux", device="cpu", oano_weights=tmp_path / "oano").oano  # the same files, from the Hub
    with pytest.raises(TryOnError, match="was trained for the flux weights"):
        TryOn.load("flux", device="cpu", oano_weights=tmp_path / "oano", **mini | {"base": other_base})


def test_an_oano_that_names_only_the_configuration_still_opens(flux, mini, tmp_path, caplog):
    old = f"{fingerprint(mini['base'] / 'transformer' / 'config.json')}+{fingerprint(mini['adapter'])}"
    OANO(16, 32).save(tmp_path / "oano", "flux", old)
    assert TryOn(flux.backbone, flux.perception, OANO.load(tmp_path / "oano", "flux")).oano.made_for == old
    assert "does not say exactly which weights" in caplog.text
