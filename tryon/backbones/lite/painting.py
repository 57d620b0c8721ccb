"""From the cloth's place to the painter's layers, at the scene's working size."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from tryon.backbones.lite import guides
from tryon.backbones.lite.guarantees import guarantee
from tryon.backbones.lite.guides import COARSE, LABELS, TIP, WRIST, Layer, among, coarse, coarse_size, padded
from tryon.backbones.lite.layering import SOLID, Cloth, covered_limbs, sticking_out
from tryon.backbones.lite.painter import FLARE, MULTIPLE, Painter
from tryon.backbones.lite.scene import TORSO, Scene
from tryon.backbones.lite.texture import joined
from tryon.backbones.lite.undressing import RIM, Undressing
from tryon.imaging import Array, Box, blur, distance_to, grow, shrink, size_of, spread
from tryon.perception.heads import GARMENTS, FineLabel

BLEND = 6.0  # working pixels over which painted skin fades into real skin
SHADOW = 0.24 * TORSO  # how far an old hem darkens bare legs
WHITE = 205, 244  # the least and the most that the colour of white cloth is held to


@dataclass(frozen=True)
class Ply:
    """One garment of the cloth, as `Layers` are. Both shares go on past the cloth's edge, which the painter moves."""

    coordinates: Array  # (h, w, 6)
    shares: Array  # (h, w, 3): of each piece in the garment
    share: Array | None  # (h, w): of the garment, over those under it if there are any
    light: Array  # (h, w): a log gain, about a median that keeps its colour


@dataclass(frozen=True)
class Layers:
    """All at the working size, over the `window` of the scene in which anything changes."""

    window: Box
    plies: list[Ply]  # from the innermost
    logits: Array  # (h, w, len(Layer))
    colours: Array  # (3, h, w, 3): of the layers under the cloth
    hole: Array  # where the painter painted
    erased: Array  # in 0..1: how far that takes the photo's place
    front: Array  # what stays in front of the new garments


def paint(
    painter: Painter, scene: Scene, undressing: Undressing, cloths: Sequence[Cloth], colours: Sequence[Array]
) -> Layers:
    """One pass for the whole outfit. `colours` are its garments'."""
    labels, alphas = scene.labels, np.maximum.accumulate([cloth.alpha for cloth in cloths])
    solid, covered = alphas[-1] > SOLID, np.any([_covered(scene, undressing, cloth) for cloth in cloths], 0)
    hole, erased, front = _hole(scene, undressing, solid, covered)

    bare = _bare_arms(scene, cloths)
    small = guides.coarse_guides(scene.pixels, labels, hole, scene.bones, bare, colours[-1])
    window = _window(hole)
    cut = window.overlap(size_of(labels))[0]
    real_skin = among(labels, LABELS[Layer.SKIN]) & ~grow(covered | undressing.old, 1)
    fine = guides.fine_guides(*(x[cut] for x in (scene.pixels, labels, hole, solid & hole, real_skin & (erased > 0))))
    small = small[tuple(slice(part.start // COARSE, part.stop // COARSE) for part in cut)]
    painting = painter(painter.batch_of(padded(fine, MULTIPLE)), painter.batch_of(padded(small, MULTIPLE // COARSE)))
    logits, painted, light = (x[0, ..., : window.height, : window.width].cpu().numpy().copy() for x in painting)
    guarantee(logits, window, scene, undressing, cloths, real_skin, bare)

    is_painted = (logits.argmax(0) == Layer.SKIN) & (erased[cut] > 0.1)
    is_real = (shrink(real_skin, 1.5) & (labels != FineLabel.FACE) & (erased < 0.6))[cut]
    painted = np.ascontiguousarray(np.moveaxis(painted, 1, -1))
    painted[Layer.SKIN] = joined(painted[Layer.SKIN], is_painted, scene.pixels[cut], is_real)

    plies = []
    for n, (cloth, colour) in enumerate(zip(cloths, colours, strict=True)):
        own, so_far = cloth.alpha[cut], alphas[n][cut]
        share = spread((own / so_far.clip(SOLID))[..., None], so_far > SOLID)[..., 0] if n else None
        gain = light[0] - np.median(light[0][own > SOLID] if (own > SOLID).any() else 0) + _exposure(scene, colour)
        plies.append(Ply(cloth.coordinates[cut], spread(cloth.shares[cut], own > SOLID), share, gain))
    logits = np.ascontiguousarray(np.moveaxis(logits, 0, -1))
    return Layers(window, plies, logits, painted, *(mask[cut] for mask in (hole, erased, front)))


def _covered(scene: Scene, undressing: Undressing, cloth: Cloth) -> Array:
    """What the person keeps, but must not show beside this garment."""
    bare = scene.labels == FineLabel.LEG if cloth.garment.pattern.has_legs else undressing.arms
    covered = bare & covered_limbs(scene, cloth)
    return covered | (undressing.top & sticking_out(scene, cloth)) if cloth.garment.is_outer else covered


def _bare_arms(scene: Scene, cloths: Sequence[Cloth]) -> Array:
    """With only a bottom, they stay as they are. One that is behind the body shows only beside it."""
    if not (cuffs := [cloth.cuffs for cloth in cloths if cloth.garment.category != "lower"]):
        return guides.bare_limbs(scene.arms, 2 * [(WRIST, TIP)])
    body = coarse(np.max([cloth.alphas[0] for cloth in cloths], 0)) > SOLID
    return guides.bare_arms(scene.arms, [(cuff, TIP) for cuff in np.max(cuffs, 0)], scene.behind, body, scene.trunk[0])


def _hole(scene: Scene, undressing: Undressing, cloth: Array, covered: Array) -> tuple[Array, Array, Array]:
    """The last three fields of `Layers`, from the new garments and what they have `covered`.

    Painted skin fades into real skin. There too the hole has a rim, as it has wherever the painter has learnt.
    """
    labels, front = scene.labels, undressing.front | (undressing.forearms & ~covered)
    free = ~shrink(front, 1) & (labels != FineLabel.FACE)
    erased = grow(undressing.old | covered, RIM) & free & ~shrink(labels == FineLabel.SHOES, 2)
    skin, background = among(labels, LABELS[Layer.SKIN]), labels == FineLabel.BACKGROUND
    blend = (1 - distance_to(erased) / BLEND).clip(0) * (skin | background & grow(skin, 2))
    shadow = (1.5 - 1.5 * distance_to(undressing.old & ~grow(cloth, SHADOW)) / SHADOW).clip(0, 1)
    on_bottom = _shade_of(shrink(undressing.hips, 1.5 * RIM) & ~grow(cloth, BLEND)) * among(labels, GARMENTS)
    blend = np.maximum.reduce([blend, shadow * (labels == FineLabel.LEG), on_bottom]) * free
    rim = grow(blend > 0, RIM) & background
    return erased | (blend > 0) | ((rim | grow(cloth, RIM)) & free), np.maximum(erased, blend), front


def _shade_of(mask: Array) -> Array:
    """In 0..1: where a garment darkens the cloth under it, which is furthest below its hem."""
    rows = np.arange(len(mask), dtype=np.float32)[:, None]
    drop = rows - np.maximum.accumulate(np.where(mask, rows, -np.inf))
    return blur((1 - (np.minimum(drop / 1.5, distance_to(mask)) - 2 * RIM) / BLEND).clip(0, 1), 1.5)


def _exposure(scene: Scene, colour: Array) -> float:
    """A log gain. A product photo's white is blown out, and would glow in a photo that has nothing as light."""
    white = np.clip(0.96 * np.quantile(scene.pixels[::COARSE, ::COARSE].max(-1), 0.995), *WHITE)
    return float(min(0, np.log((white + FLARE) / (colour.max() + FLARE))))


def _window(hole: Array) -> Box:
    """Round the hole, with some of what is known, in whole coarse cells."""
    found, (width, height) = Box.of(coarse(hole) > 0), coarse_size(hole)
    left, top = max(0, found.left - 6), max(0, found.top - 6)
    right, bottom = min(width, found.left + found.width + 6), min(height, found.top + found.height + 6)
    return Box(*(COARSE * n for n in (left, top, right - left, bottom - top)))
