"""From the cloth's place to the painter's layers, at the scene's working size."""

from dataclasses import dataclass

import numpy as np

from tryon.backbones.lite import guides
from tryon.backbones.lite.drape import Garment
from tryon.backbones.lite.fitting import FOREARM, fitted
from tryon.backbones.lite.guides import COARSE, LABELS, TIP, WRIST, Layer, among, coarse, coarse_size, padded
from tryon.backbones.lite.layout import Dressing
from tryon.backbones.lite.painter import FLARE, MULTIPLE, Painter
from tryon.backbones.lite.scene import TORSO, Scene
from tryon.backbones.lite.undressing import RIM, Undressing
from tryon.compute.layers import scaled
from tryon.imaging import Array, Box, distance_to, grow, resize, shrink, size_of, spread
from tryon.perception.body import OnLimb
from tryon.perception.heads import FineLabel

BLEND = 6.0  # working pixels over which painted skin fades into real skin
WHITE = 205, 244  # the least and the most that the colour of white cloth is held to
BESIDE = 0.1 * TORSO  # a bare limb this near a sleeve or a trouser leg is painted again


@dataclass(frozen=True)
class Layers:
    """All at the working size, over the `window` of the scene in which anything changes."""

    window: Box
    coordinates: Array  # (h, w, 6)
    shares: Array  # (h, w, 3): of each piece in the cloth
    logits: Array  # (h, w, len(Layer))
    colours: Array  # (3, h, w, 3): of the layers under the cloth
    light: Array  # (h, w): a log gain on the cloth, about a median that keeps its colour
    hole: Array  # where the painter painted
    erased: Array  # in 0..1: how far that takes the photo's place
    front: Array  # what stays in front of the new garment


def paint(
    painter: Painter, scene: Scene, undressing: Undressing, garment: Garment, dressing: Dressing, colour: Array
) -> Layers:
    """`dressing` is on the scene's coarse cells, and `colour` is the garment's."""
    labels, has_legs = scene.labels, garment.pattern.has_legs
    dressing = Dressing(*(scaled(x, labels.shape) for x in fitted(painter, scene, undressing, garment, dressing)))
    alphas = dressing.alphas(garment.alphas)
    cloth, limbs = alphas[0].amax(0).numpy() > 0.45, alphas[0, 1:].numpy() > 0.5
    on_limbs = scene.legs if has_legs else scene.arms
    cuffs = [_cuff(*both) for both in zip(on_limbs, limbs, strict=True)]
    bare = guides.bare_limbs(on_limbs, [(cuff, TIP) for cuff in cuffs])
    covered = (labels == (FineLabel.LEG if has_legs else FineLabel.ARM)) & (resize(bare, size_of(labels)) < 0)
    covered &= grow(limbs[0] | limbs[1], BESIDE)
    hole, erased, front = _hole(labels, undressing, cloth, covered)

    if garment.category == "lower":  # the arms stay as they are
        bare = guides.bare_limbs(scene.arms, 2 * [(WRIST, TIP)])
    else:
        spans = [(cuff, FOREARM if behind else TIP) for cuff, behind in zip(cuffs, scene.behind, strict=True)]
        bare = guides.bare_limbs(on_limbs, spans)
    small = guides.coarse_guides(scene.pixels, labels, hole, scene.bones, bare, colour)
    window = _window(hole)
    cut = window.overlap(size_of(labels))[0]
    fine = guides.fine_guides(scene.pixels[cut], labels[cut], hole[cut], (cloth & hole)[cut])
    small = small[tuple(slice(part.start // COARSE, part.stop // COARSE) for part in cut)]
    painting = painter(painter.batch_of(padded(fine, MULTIPLE)), painter.batch_of(padded(small, MULTIPLE // COARSE)))
    logits, colours, light = (x[0, ..., : window.height, : window.width].cpu().numpy() for x in painting)

    shares = spread(dressing.shares(alphas)[0].permute(1, 2, 0).numpy()[cut], cloth[cut])
    return Layers(
        window,
        dressing.coordinates[0].permute(1, 2, 0).numpy()[cut],
        shares,
        np.ascontiguousarray(np.moveaxis(logits, 0, -1)),
        np.ascontiguousarray(np.moveaxis(colours, 1, -1)),
        light[0] - np.median(light[0][cloth[cut]] if cloth[cut].any() else 0) + _exposure(scene, colour),
        *(mask[cut] for mask in (hole, erased, front)),
    )


def _hole(labels: Array, undressing: Undressing, cloth: Array, covered: Array) -> tuple[Array, Array, Array]:
    """The last three fields of `Layers`, from the new garment and the bare limbs that it has `covered`."""
    front = undressing.front | (undressing.forearms & ~covered)
    free = ~shrink(front, 1) & (labels != FineLabel.FACE)
    erased = grow(undressing.old | covered, RIM) & free & ~shrink(labels == FineLabel.SHOES, 2)
    blend = (1 - distance_to(erased) / BLEND).clip(0) * (among(labels, LABELS[Layer.SKIN]) & free)
    return erased | (blend > 0) | (grow(cloth, RIM) & free), np.maximum(erased, blend), front


def _exposure(scene: Scene, colour: Array) -> float:
    """A log gain. A product photo's white is blown out, and would glow in a photo that has nothing as light."""
    white = np.clip(0.96 * np.quantile(scene.pixels[::COARSE, ::COARSE].max(-1), 0.995), *WHITE)
    return float(min(0, np.log((white + FLARE) / (colour.max() + FLARE))))


def _cuff(limb: OnLimb, piece: Array) -> float:
    return float(limb.along[(coarse(piece) > 0.5) & (limb.gap < 0.05)].max(initial=0))


def _window(hole: Array) -> Box:
    """Round the hole, with some of what is known, in whole coarse cells."""
    found, (width, height) = Box.of(coarse(hole) > 0), coarse_size(hole)
    left, top = max(0, found.left - 6), max(0, found.top - 6)
    right, bottom = min(width, found.left + found.width + 6), min(height, found.top + found.height + 6)
    return Box(*(COARSE * n for n in (left, top, right - left, bottom - top)))
