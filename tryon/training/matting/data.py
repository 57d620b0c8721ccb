"""The matting network's training set: tiles of people, with the head's coarse labels and the keyed coverage."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from zlib import crc32

import numpy as np
from numpy.random import Generator

from tryon.datasets import tables
from tryon.datasets.person_labels import CORRECTIONS, corrected, street_targets
from tryon.datasets.sources import Sources, held_out, notes
from tryon.datasets.tables import Row, Table
from tryon.datasets.targets import likely
from tryon.imaging import Array, Box, Size, blur, foreground, mix, resize, size_of
from tryon.io.photos import read_pixels
from tryon.perception import Perception, Subject
from tryon.perception.framing import torso_length
from tryon.perception.heads import FineLabel
from tryon.perception.matting import REGIONS, Region
from tryon.perception.subjects import GROUPING
from tryon.training.matting.keying import keyed
from tryon.training.perception import scenery
from tryon.training.perception.views import Props

NAMES = ("studio-tiles", "street-tiles", "varied-tiles")
TILE, TILES = 192, 3  # its side in pixels, and how many are cut from a picture
TORSOS = 190, 260  # the least and the most pixels in a torso length
HELD_OUT = 23  # one photo in this many


@dataclass(frozen=True)
class Keyed:
    pixels: Array
    coverage: Array  # (H, W, len(Region))
    weight: Array  # (H, W)


def build(sources: Sources, folder: Path, perception: Perception) -> None:
    """Write each table that `folder` lacks, or has from other photos or heads."""
    photos = [person for person, _ in sources.pairs()], sources.labelled_street(), sources.people()
    props = Props.of(sources)
    makers = {name: partial(tile_rows, paths, props, perception) for name, paths in zip(NAMES, photos, strict=True)}
    tables.build_set("matting", folder, makers, sources.root, perception)


def read(folder: Path) -> list[Table]:
    return tables.read_set("matting", folder, NAMES)


def tile_rows(paths: list[Path], props: Props, perception: Perception) -> Iterator[Row]:
    """Each photo as it is, and then in other cloth before another backdrop, where the head makes new mistakes."""
    for path in paths:
        if not (look := perception.subject(photo := read_pixels(path))):
            continue
        rng = np.random.default_rng(crc32(path.name.encode()))
        if len(photo) > look.box.top + 1.3 * look.box.height and rng.random() < 0.5:
            look = perception.full_length(photo, look)
        picture = _keyed(path, photo, look, props)
        hard = _restyled(picture, props, rng)
        seen = perception.look(hard.pixels, Box(0, 0, *size_of(hard.pixels)), size_of(look.pixels))
        for each, probs in (picture, look.probs), (hard, seen.probs):
            for row in _tiles(each, probs @ REGIONS, rng):
                ground = _ground((TILE, TILE), props, rng).clip(0, 255).astype(np.uint8)
                yield row | {"ground": ground, "held_out": np.array(held_out(path, HELD_OUT))}


def replaced(picture: Keyed, region: Region, ground: Array, relief: float) -> Keyed:
    """The region in the colours of `ground`, with `relief` times its own light and shade.

    It grows by half a pixel, except into hair, since a trace of its old colour would give its edge away.
    """
    own, hair = picture.coverage[..., region], picture.coverage[..., Region.HAIR]
    alpha = np.where(blur(hair, 1) > 0.05, own, np.maximum(own, (1.7 * blur(own, 0.7) - 0.1).clip(0, 1)))
    if not (inside := own > 0.9).any():
        return picture
    shaded = scenery.shaded(ground, foreground(picture.pixels, own, 4), inside, relief)
    coverage = picture.coverage * ((1 - alpha) / (1 - own).clip(1e-4))[..., None]
    coverage[..., region] = alpha
    pixels = mix(foreground(picture.pixels, 1 - own, 4), shaded, alpha).round().clip(0, 255).astype(np.uint8)
    return replace(picture, pixels=pixels, coverage=coverage)


def _keyed(path: Path, photo: Array, look: Subject, props: Props) -> Keyed:
    """The look's window. The head's labels are held to the photo's label map and corrections, if it has any."""
    torso = torso_length(look.joints)
    width, height = (max(TILE, 2 * round(side * np.clip(torso, *TORSOS) / torso / 2)) for side in look.box.size)
    size, in_box = (width, height), look.box.overlap(size_of(photo))[1]
    probs, polygons = resize(look.fine_probs, size), notes(CORRECTIONS).get(path.stem, [])
    if path in props.labelled or polygons:
        if path in props.labelled:
            targets = street_targets(props.sources.street_classes(path))
        else:
            targets = likely(look.fine_probs_over(Box(0, 0, *size_of(photo)), size_of(photo)).transpose(2, 0, 1))
        targets = resize(look.box.cut(corrected(targets, polygons), look.box.size), size, nearest=True)
        probs = (probs + 1e-4) * (targets[..., None] >> np.arange(len(FineLabel), dtype=np.int16) & 1) + 1e-9
        probs = blur(probs / probs.sum(-1, keepdims=True), 1)
    pixels, inside = look.box.cut(photo, size), np.zeros(look.box.size[::-1], np.float32)
    inside[in_box] = 1
    coverage, weight = keyed(pixels, probs @ (GROUPING @ REGIONS))
    return Keyed(pixels, coverage, weight * resize(inside, size))


def _restyled(picture: Keyed, props: Props, rng: Generator) -> Keyed:
    size = size_of(picture.pixels)
    colours = [np.median(picture.pixels[mask], 0) for mask in np.moveaxis(picture.coverage > 0.9, -1, 0) if mask.any()]
    for region, chance in (Region.BACKGROUND, 0.6), (Region.UPPER, 0.9), (Region.LOWER, 0.4):
        if rng.random() < chance:
            is_outdoors = region == Region.BACKGROUND and rng.random() < 0.8
            ground = scenery.outdoors(props.street, size, rng) if is_outdoors else _ground(size, props, rng, colours)
            picture = replaced(picture, region, ground, rng.uniform(0.3, 0.9))
    return replace(picture, pixels=scenery.photographed(picture.pixels, rng))


def _ground(size: Size, props: Props, rng: Generator, colours: list[Array] | None = None) -> Array:
    """Cloth: a product's print, or one or two colours that are often black, white, or near one of the `colours`."""
    if (choice := rng.random()) < 0.3:
        return scenery.swatch(props.products, size, rng).astype(np.float32)
    palette = [np.full(3, 25), np.full(3, 235), *rng.uniform(0, 150, (2, 1)) + rng.uniform(0, 110, (2, 3))]
    palette += (colours or [])[-2:]
    first, second = (palette[n] + rng.normal(0, 9, 3) for n in rng.integers(len(palette), size=2))
    return mix(first, second, blur(scenery.all_over(size, rng), 0.7) * (choice < 0.6)).astype(np.float32)


def _tiles(picture: Keyed, probs: Array, rng: Generator) -> Iterator[dict[str, Array]]:
    """Most lie where the head is wrong. `probs` are stored at half size."""
    half = len(picture.weight[0]) // 2, len(picture.weight) // 2
    probs = resize(probs, half)
    errors = np.abs(resize(picture.coverage, half) - probs) @ np.array([1, 2, 1, 1, 1, 1.0])
    odds = ((errors + 0.03 * (1.01 - probs[..., Region.BACKGROUND])) * resize(picture.weight, half)).ravel() + 1e-9
    for cell in rng.choice(odds.size, TILES, p=odds / odds.sum()):
        y, x = (np.array(np.unravel_index(cell, half[::-1])) - TILE // 4).clip(0, np.subtract(half[::-1], TILE // 2))
        tile = np.s_[2 * y : 2 * y + TILE, 2 * x : 2 * x + TILE]
        yield {
            "pixels": picture.pixels[tile].copy(),
            "probs": probs[y : y + TILE // 2, x : x + TILE // 2].astype(np.float16),
            "coverage": (255 * picture.coverage[tile]).round().astype(np.uint8),
            "weight": (255 * picture.weight[tile]).round().astype(np.uint8),
        }
