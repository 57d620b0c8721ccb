"""The paper's set of noise pairs: a random noise, and a better one for the same triplet that inversion finds."""

from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor

from tryon.backbones.trainable import Trainable
from tryon.compute import processes
from tryon.compute.timer import Timer
from tryon.datasets.triplets import Triplet, opened
from tryon.errors import TryOnError
from tryon.evaluation.measures import Seen, paired_distance
from tryon.io import checkpoints
from tryon.io.fingerprints import differences, same_weights
from tryon.io.storage import delete
from tryon.pipeline import Prepared, TryOn
from tryon.sampler import sample, seeded_noise
from tryon.settings import MAX_SEED, MIN_STEPS
from tryon.starts import inverted
from tryon.training import cases
from tryon.training.cases import Cases

KIND = "noise pair"


def build(
    trainable: Trainable, triplets: list[Triplet], folder: Path, seeds: int = 1, limit: int | None = None
) -> list[bool]:
    """Make the pairs that `folder` lacks, or has from triplets that changed. Returns whether the filter kept each."""
    model = TryOn(trainable.backbone, trainable.perception)
    stale = _stale(folder, triplets, model)
    processes.once(lambda: delete(stale))

    def make(triplet: Triplet) -> list[bool]:
        name = cases.file_name(triplet)
        paths = [folder / f"{name}-{n}.safetensors" for n in range(seeds)]
        if not all(path.exists() for path in paths):
            prepared, photo = opened(model, triplet)
            case, real = cases.case_of(trainable, prepared, photo), Seen.of(photo, model.perception)
            for n, path in enumerate(paths):
                if not path.exists():
                    noise = seeded_noise(
                        model.backbone.noise_shape(prepared.encoded), (int(name[:8], 16) + n) & MAX_SEED
                    )
                    noise = noise.to(model.device)
                    pair = {"noise": noise, "better": inverted(model.backbone, prepared.encoded, noise, case["target"])}
                    before, after = (_distance(model, prepared, start, real) for start in pair.values())
                    about = {"triplet": triplet.name, "distances": [before, after], "kept": after < before}
                    checkpoints.save(path, KIND, case | pair, **_made_by(model), **about)
        return [_checked(path, model)["kept"] for path in paths]

    with torch.no_grad():
        return [
            kept for some in processes.each(triplets[:limit], make, "noise pairs", lambda t: t.name) for kept in some
        ]


def backbone_of(folder: Path) -> str | None:
    """The one that the folder's noise pairs are for, if it holds any."""
    first = next(folder.glob("*.safetensors"), None)
    settings = checkpoints.settings_of(first) if first else {}
    return settings["backbone"] if "kept" in settings else None


def read(folder: Path, trainable: Trainable, only_kept: bool) -> Cases:
    model = TryOn(trainable.backbone, trainable.perception)
    files = [path for path in sorted(folder.glob("*.safetensors")) if _checked(path, model)["kept"] or not only_kept]
    if not files:
        raise TryOnError(f"The quality filter kept none of the noise pairs in {folder}.")
    return Cases(files, KIND, model.card.name)


def _distance(model: TryOn, prepared: Prepared, noise: Tensor, real: Seen) -> float:
    """The paper's Q, but lower is better."""
    start = model.backbone.start(prepared.encoded, noise, MIN_STEPS, None)
    latents = sample(partial(model.backbone.velocity, prepared.encoded), *start)
    _, picture = model.decode(prepared, latents, Timer(model.device))
    return paired_distance(real, Seen.of(np.array(picture), model.perception), prepared.request.category)


def _stale(folder: Path, triplets: list[Triplet], model: TryOn) -> list[Path]:
    """Pairs whose triplet now has other photos. Training reads the whole folder, so another set's are refused."""
    pairs = {path: _checked(path, model)["triplet"] for path in sorted(folder.glob("*.safetensors"))}
    contents, names = set(cases.names_of(triplets) if pairs else []), {triplet.name for triplet in triplets}
    stale = [path for path in pairs if path.stem.rpartition("-")[0] not in contents]
    if other := next((path for path in stale if pairs[path] not in names), None):
        raise TryOnError(
            f"{other} is a pair for the triplet {pairs[other]}, which this set does not have: "
            "delete it, or choose another output folder."
        )
    return stale


def _made_by(model: TryOn) -> dict[str, str]:
    return {"backbone": model.card.name, "weights": model.backbone.weights, "perception": model.perception.weights}


def _checked(path: Path, model: TryOn) -> dict[str, Any]:
    settings = checkpoints.settings_of(path)
    if "kept" not in settings:
        raise TryOnError(f"{path} is not a noise pair: keep a set in a folder of its own.")
    if not same_weights(settings["weights"], model.backbone.weights):
        raise TryOnError(
            f"{path} is a noise pair for the {settings['backbone']} weights {settings['weights']}, and these are "
            f"{model.card.name}'s {model.backbone.weights}: load those, or make new pairs in another folder."
        )
    if changes := differences(settings, _made_by(model)):
        raise TryOnError(f"{path} was made by another model ({changes}): make new pairs in another folder.")
    return settings
