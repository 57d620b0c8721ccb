import pytest
import torch
from safetensors.torch import load_file, save_file

from tryon import TryOn, TryOnError
from tryon.backbones.flux.adapter import GARMENT, PERSON, Switch, attach, key_of, merge, parse_adapter
from tryon.benchmarks.flux import weightless_transformer

DOUBLE = {"norm1.linear": (3072, 18432), "norm1_context.linear": (3072, 18432)}
DOUBLE |= {f"attn.{name}": (3072, 3072) for name in ("to_q", "to_k", "to_v", "to_out.0", "to_add_out")}
DOUBLE |= {f"attn.add_{name}_proj": (3072, 3072) for name in "qkv"}
for name in ("ff", "ff_context"):
    DOUBLE |= {f"{name}.net.0.proj": (3072, 12288), f"{name}.net.2": (12288, 3072)}
SINGLE = {"norm.linear": (3072, 9216), "proj_mlp": (3072, 12288), "proj_out": (15360, 3072)}
SINGLE |= {f"attn.to_{name}": (3072, 3072) for name in "qkv"}
LAYERS = {"x_embedder": (384, 3072), "proj_out": (3072, 64)}
LAYERS |= {f"transformer_blocks.{i}.{name}": shape for i in range(19) for name, shape in DOUBLE.items()}
LAYERS |= {f"single_transformer_blocks.{i}.{name}": shape for i in range(38) for name, shape in SINGLE.items()}
A_KEY = key_of("proj_out", "A", PERSON)


def test_omnitrys_layout_fills_a_full_size_model():
    tensors = {
        key_of(layer, half, branch): torch.empty(shape, device="meta")
        for layer, (inputs, outputs) in LAYERS.items()
        for half, shape in (("A", (16, inputs)), ("B", (outputs, 16)))
        for branch in (PERSON, GARMENT)
    }
    assert (len(tensors), sum(tensor.numel() for tensor in tensors.values())) == (1984, 172_046_336)
    transformer = weightless_transformer()
    assert transformer.num_parameters() == 11_902_391_360
    attach(transformer, parse_adapter(tensors, transformer))
    attached = {key: tensor.shape for key, tensor in transformer.state_dict().items() if "lora_" in key}
    assert attached == {key: tensor.shape for key, tensor in tensors.items()}
    merge(transformer, Switch())
    assert transformer.proj_out.down.shape == (32, 3072)


@pytest.fixture
def load_changed(mini, tmp_path):
    def load(change):
        save_file(change(load_file(mini["adapter"])), tmp_path / "changed.safetensors")
        return TryOn.load("flux", device="cpu", safety_filter=False, **mini | {"adapter": tmp_path})

    return load


@pytest.mark.parametrize(
    ("change", "named"),
    [
        (lambda t: t | {"nowhere.lora_A.vtryon_lora.weight": torch.zeros(4, 4)}, "unknown keys.*nowhere.lora_A"),
        (lambda t: {key.replace(".vtryon_lora", ""): value for key, value in t.items()}, "unknown keys.* more"),
        (lambda t: t | {A_KEY: torch.zeros(4, 7)}, rf"misshapen keys: {A_KEY} is \(4, 7\), not \(4, 48\)"),
        (lambda t: {key: value for key, value in t.items() if key != A_KEY}, f"lacks: {A_KEY}"),
        (lambda t: {key: value for key, value in t.items() if GARMENT not in key}, f"no weights for: {GARMENT}"),
        (lambda t: {}, "no weights"),
    ],
)
def test_a_key_that_does_not_fit_is_named(load_changed, change, named):
    with pytest.raises(TryOnError, match=named):
        load_changed(change)


def test_a_missing_pair_acts_as_zero(load_changed, flux, drawings):
    pair = [key_of("proj_out", half, PERSON) for half in "AB"]
    missing = load_changed(lambda t: {key: value for key, value in t.items() if key not in pair})
    zero = load_changed(lambda t: t | {key: 0 * t[key] for key in pair})
    pictures = [model(*drawings, steps=6, seed=0).raw.tobytes() for model in (missing, zero, flux)]
    assert pictures[0] == pictures[1] != pictures[2]


def test_a_file_of_another_kind_is_refused(mini, drawings):
    with pytest.raises(TryOnError, match="not a safetensors file"):
        TryOn.load("flux", device="cpu", safety_filter=False, **mini | {"adapter": drawings[0]})
