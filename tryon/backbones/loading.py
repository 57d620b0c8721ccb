"""Which backbone to load, and the parts that go with it."""

import logging
import os
import shutil
from collections.abc import Iterator
from dataclasses import dataclass, replace
from importlib import import_module
from pathlib import Path
from typing import Any, cast

import torch

from tryon import safety
from tryon.backbones import BACKBONES, BUILT_IN, MODELS
from tryon.backbones.card import Card, Options
from tryon.backbones.protocol import Backbone, Loader
from tryon.backbones.trainable import Trainable
from tryon.compute.devices import chosen_device, fastest_dtype, how_to_get_cuda
from tryon.errors import TryOnError
from tryon.io import checkpoints
from tryon.oano import OANO
from tryon.perception import Perception
from tryon.perception.encoder import Encoder

HINTS = ("memory", "compile")  # these options change no picture, so a backbone without them only says so

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Components:
    backbone: Backbone[Any]
    perception: Perception
    oano: OANO | None
    drafter: "Components | None" = None
    safety_filter: safety.SafetyFilter | None = None


def load(model: str, options: Options) -> Components:
    """`auto` falls back to the built-in model, without the options that were meant for a better one."""
    if card := _named(model, options):
        return _components(card, options)
    for card in _at_hand(options):
        try:
            return _components(card, options)
        except TryOnError as error:
            log.warning("The %s model is not at hand. %s", card.name, error)
    meant_for_others: dict[str, Any] = dict.fromkeys({"adapter", *options.foreign_to(BUILT_IN)} - set(HINTS))
    return _components(_built_in(options), replace(options, **meant_for_others))


def load_trainable(model: str, options: Options) -> Trainable:
    card = _named(model, options) or next(_at_hand(options), None) or _built_in(options)
    _check(card, options)
    return import_module(card.trainer).load(options, _perception(card, options))


def _named(model: str, options: Options) -> Card | None:
    """The backbone that was asked for: by its name, or by a file that only one can take."""
    if model == "auto" and options.weights:
        return next(card for card in BACKBONES.values() if "weights" in card.options)
    if model == "auto" and options.oano_weights:
        model = checkpoints.load(options.oano_weights, "oano")[1]["backbone"]
    if model == "auto" and options.adapter and Path(options.adapter).is_file():
        model = checkpoints.settings_of(options.adapter).get("backbone", model)
    if model != "auto" and model not in BACKBONES:
        raise TryOnError(f"The model must be one of {', '.join(MODELS)}, not {model!r}.")
    return BACKBONES.get(model)


def _at_hand(options: Options) -> Iterator[Card]:
    """Those that beat the built-in model, and have their device and their files. Only a Space downloads unasked."""
    on_cuda = chosen_device(options.device).type == "cuda"
    for card in (card for card in BACKBONES.values() if card is not BUILT_IN and (on_cuda or not card.needs_gpu)):
        try:
            if os.getenv("SPACE_ID") or _loader(card).on_disk(options):
                yield card
        except TryOnError as error:
            log.warning("The %s model is not at hand. %s", card.name, error)


def _built_in(options: Options) -> Card:
    log.warning("Using the built-in %s model. %s", BUILT_IN.name, _advice(options))
    return BUILT_IN


def _advice(options: Options) -> str:
    """The one thing that would give this machine a larger model."""
    if chosen_device(options.device).type != "cuda":
        has_card = shutil.which("nvidia-smi") and not torch.cuda.is_available()
        return f"Each other model needs a CUDA GPU, and none is in use{f': {how_to_get_cuda()}' if has_card else ''}."
    card = next(card for card in BACKBONES.values() if card.offer)
    try:
        _loader(card).check_card(options)
    except TryOnError as error:
        return str(error)
    return card.offer


def _components(card: Card, options: Options) -> Components:
    """All that is small is loaded first: it may fail, and a memory plan counts on what it leaves free."""
    _check(card, options)
    oano, perception = _oano(card, options), _perception(card, options)
    safety_filter = _filter(card, options, perception.device)
    drafter = None
    if card.needs_gpu and not oano:
        drafter = Components(_loader(BUILT_IN).load(Options(), perception), perception, _oano(BUILT_IN, Options()))
    return Components(_loader(card).load(options, perception), perception, oano, drafter, safety_filter)


def _check(card: Card, options: Options) -> None:
    foreign = options.foreign_to(card)
    if refused := next((name for name in foreign if name not in HINTS), None):
        takers = " or ".join(other.name for other in BACKBONES.values() if refused in other.options)
        raise TryOnError(f"The {card.name} model takes no {refused.replace('_', ' ')}: that is for {takers}.")
    if foreign:
        log.warning("The %s model does not use %s.", card.name, " or ".join(foreign))
    _loader(card).check(options)


def _loader(card: Card) -> Loader:
    return cast(Loader, import_module(card.loader))


def _oano(card: Card, options: Options) -> OANO | None:
    path = options.oano_weights or (None if options.weights else card.oano)
    return OANO.load(path, card.name) if path else None


def _perception(card: Card, options: Options) -> Perception:
    """On ZeroGPU, a backbone that can do without the GPU does, so that visitors keep their quota."""
    device = chosen_device(options.device or ("cpu" if os.getenv("SPACES_ZERO_GPU") and not card.needs_gpu else None))
    dtype = options.dtype if card.reads_perception else None
    return Perception(Encoder.load(device, dtype or fastest_dtype(device)))


def _filter(card: Card, options: Options, device: torch.device) -> safety.SafetyFilter | None:
    choice = card.safety_filter if options.safety_filter is None else options.safety_filter
    if choice is False:
        return None
    return safety.SafetyFilter.load(safety.NAME if choice is True else choice, device)
