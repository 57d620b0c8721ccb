"""Composites the painter's layers into the photo. From back to front: what was hidden, the cloth, hair and hands."""

from collections.abc import Callable, Sequence
from functools import partial

import cv2
import numpy as np

from tryon.backbones.lite.front import hair_correction, in_front
from tryon.backbones.lite.guides import LABELS, Layer, among
from tryon.backbones.lite.painter import FLARE
from tryon.backbones.lite.painting import Layers, Ply
from tryon.backbones.lite.scene import Scene
from tryon.backbones.lite.texture import continued, detail_of, evened, quilted
from tryon.backbones.lite.undressing import Undressing
from tryon.imaging import (
    Array,
    Box,
    Size,
    blur,
    grow,
    in_channels,
    mix,
    pixel_centres,
    read_at,
    resize,
    shrink,
    size_of,
    together,
    touching,
)
from tryon.perception.heads import GARMENTS, FineLabel
from tryon.request import Frame

FINEST = 2.5  # times the working size, for what is painted; the cloth is drawn at the photo's size
EDGE = 1.7  # working pixels over which one layer gives way to another; fewer on a large photo
SLOPES = 0.25, 2.0  # of logits, for each working pixel, between which that holds
INSET = 0.6  # working pixels by which a label of skin reaches past it
TEXTURE = 1.8  # working pixels: what is finer than this in painted background is from one place, and not a blend
PRINT = 9.0  # likewise, in painted clothes
GRAIN = 3.0  # levels, on skin
Enlarge = Callable[[Array], Array]


def render(scene: Scene, undressing: Undressing, layers: Layers, textures: Sequence[Array]) -> Frame:
    """`textures` are the garments'. Pixels that nothing covers or uncovers stay the photo's own."""
    in_photo, cut = scene.box.overlap(size_of(scene.photo))[0], layers.window.overlap(size_of(scene.labels))[0]
    frame, scale = scene.photo[in_photo].copy(), np.divide(scene.box.size, size_of(scene.labels))
    corner = np.array([layers.window.left, layers.window.top])
    start, end = (np.round(at * scale).astype(int) for at in (corner, corner + layers.window.size))
    part = frame[start[1] : end[1], start[0] : end[0]]
    if not part.size:
        return Frame(frame, scene.box)

    def enlarged(field: Array) -> Array:
        return resize(np.ascontiguousarray(field), size_of(part))

    zoom = float(np.clip(scale[1], 1, FINEST))
    size = round(zoom * layers.window.width), round(zoom * layers.window.height)
    photo, labels = resize(part, size), scene.labels[cut]
    (is_other, is_skin, cover), (front, hair) = _chosen(layers, size, zoom), in_front(scene, layers, size)
    bared = (3 * is_skin * resize(undressing.private[cut], size)).clip(0, 1)
    erased = resize(np.minimum(1.3 * blur(layers.erased, 0.7), 1) * layers.hole, size) * (1 - bared)
    tint = hair_correction(photo, hair, erased, cover, zoom)
    erased *= (1 - front) * (1 - cover) / (1 - cover * (1 - front) + 1e-6)  # of what the cloth leaves
    cover *= 1 - front
    under = _painted(scene, photo, layers, is_other, is_skin, zoom).round().clip(0, 255).astype(np.uint8)
    on_body = resize(np.float32(among(labels, [*LABELS[Layer.SKIN], *LABELS[Layer.OTHER]])) * (1 - layers.erased), size)
    shadow = (0.02 - 0.3 * _shadow(cover, zoom)).clip(max=0) * on_body * (1 - front)

    kept = cv2.add(part, enlarged(tint), dtype=cv2.CV_8U)
    undressed = _lit(_over(kept, enlarged(under), enlarged(erased)), enlarged(np.exp(shadow)))
    part[:] = _over(undressed, _dressed(layers.plies, textures, enlarged), enlarged(cover))
    return Frame(frame, scene.box)


def _chosen(layers: Layers, size: Size, zoom: float) -> tuple[Array, Array, Array]:
    """The alphas of the other clothes, the skin and the cloth, each over the layers before it."""
    background, skin, other, cloth = cv2.split(blur(layers.logits, 0.7))
    under = np.maximum(background, other)
    depths = _depth(other - background), _depth(skin - under) - INSET, _depth(cloth - np.maximum(under, skin))
    is_other, is_skin, is_cloth = (
        (cv2.resize(depth * (zoom**0.5 / EDGE), size, interpolation=cv2.INTER_CUBIC) + 0.5).clip(0, 1)
        for depth in depths
    )
    return is_other, is_skin, is_cloth * resize(blur(grow(layers.hole, 2), 0.7), size)


def _depth(margin: Array) -> Array:
    """In pixels, where a layer's logit is above its rivals'. So an unsure edge is as sharp as any other."""
    return margin / blur(np.hypot(*np.gradient(margin)), 1).clip(*SLOPES)


def _painted(scene: Scene, photo: Array, layers: Layers, is_other: Array, is_skin: Array, zoom: float) -> Array:
    """The layers under the cloth, each with the photo's own texture."""
    size = size_of(photo)
    grain = blur(np.random.default_rng(0).standard_normal(size[::-1], np.float32), 0.6) * GRAIN
    behind, pattern = together(partial(_background, scene, layers, size), partial(_pattern, scene, layers, size))
    background, skin, clothes = (
        cv2.resize(smooth, size, interpolation=cv2.INTER_CUBIC) + detail
        for smooth, detail in (
            behind,
            (layers.colours[Layer.SKIN], in_channels(grain)),
            (layers.colours[Layer.OTHER], pattern),
        )
    )
    return mix(mix(background, clothes, is_other), skin, is_skin)


def _background(scene: Scene, layers: Layers, size: Size) -> tuple[Array, Array]:
    """Over the window, from like parts of the scene: its colours at the working size, and its finer detail."""
    window, scene_size = layers.window, size_of(scene.labels)
    band, inside = Box(0, window.top, scene_size[0], window.height), np.s_[:, window.left : window.left + window.width]
    rows, zoom = band.overlap(scene_size)[0], np.divide(size, window.size, dtype=np.float32)
    guide, (hole, wanted) = scene.pixels[rows].astype(np.float32), np.zeros((2, band.height, band.width), bool)
    hole[inside], wanted[inside] = layers.hole, layers.hole & (layers.logits.argmax(-1) == Layer.BACKGROUND)
    known = shrink((scene.labels[rows] == FineLabel.BACKGROUND) & ~hole, 1)
    guide[hole] = layers.colours[Layer.BACKGROUND][layers.hole]
    colours, steps = continued(guide, known, wanted)
    steps = (steps[inside] + np.float32([window.left, 0])) * zoom
    pixels = band.outside(scene.box, scene_size).cut(scene.photo, (round(band.width * zoom[0]), size[1]))
    at = pixel_centres(size) - 0.5 + resize(steps.round(), size, nearest=True)
    return colours[inside], read_at(detail_of(pixels, known, TEXTURE * zoom[1]), at)


def _pattern(scene: Scene, layers: Layers, size: Size) -> Array:
    """Over the window, the print and the folds of the person's other clothes, from where those show."""
    window, scene_size = layers.window, size_of(scene.labels)
    cut, zoom = window.overlap(scene_size)[0], np.divide(size, window.size, dtype=np.float32)
    (hole, wanted), pattern = np.zeros((2, *scene.labels.shape), bool), np.zeros((*size[::-1], 3), np.float32)
    hole[cut], wanted[cut] = layers.erased > 0, layers.hole & (layers.logits.argmax(-1) == Layer.OTHER)
    clothes = among(scene.labels, GARMENTS) & ~hole
    known = shrink(touching(clothes, grow(wanted, 3)), 1.5)
    if copies := quilted(known, wanted):
        pixels = scene.box.cut(scene.photo, (round(scene_size[0] * zoom[0]), round(scene_size[1] * zoom[1])))
        detail, at = evened(detail_of(pixels, known, PRINT * zoom[1]), known), pixel_centres(size) - 0.5
        for step, alpha in reversed(copies):
            copy = read_at(detail, at + np.float32((step + (window.left, window.top)) * zoom).round())
            pattern = mix(pattern, copy, resize(resize(alpha, scene_size)[cut], size))
    return pattern


def _dressed(plies: Sequence[Ply], textures: Sequence[Array], enlarged: Enlarge) -> Array:
    """Each garment over the last, on which it casts a shadow."""
    lit = [
        _lit(_warped(texture, ply, enlarged), enlarged(np.exp(_light(ply, plies[n + 1 :]))), FLARE)
        for n, (ply, texture) in enumerate(zip(plies, textures, strict=True))
    ]
    for ply, cloth in zip(plies, lit, strict=True):
        if ply.share is not None:
            lit[0] = _over(lit[0], cloth, (3 * enlarged(blur(ply.share, 0.5)) - 1).clip(0, 1))
    return lit[0]


def _warped(cloth: Array, ply: Ply, enlarged: Enlarge) -> Array:
    def piece(n: int, window: tuple[slice, slice] = np.s_[:, :]) -> Array:
        at = enlarged((ply.coordinates[..., 2 * n : 2 * n + 2] + 1) * np.float32(len(cloth) / 2) - 0.5)
        return read_at(cloth, at[window], cv2.INTER_CUBIC)

    warped = piece(0)
    for n in (2, 1):
        alpha = (3 * enlarged(blur(ply.shares[..., n], 0.7)) - 1).clip(0, 1)
        x, y, width, height = cv2.boundingRect((alpha > 0).view(np.uint8))
        if width:
            window = np.s_[y : y + height, x : x + width]
            warped[window] = _over(warped[window], piece(n, window), alpha[window])
    return warped


def _light(ply: Ply, outer: Sequence[Ply]) -> Array:
    """The painter's, and the shadows of the `outer` garments and of its own limbs."""
    light = ply.light - sum(0.4 * _shadow(each.share, 1) for each in outer if each.share is not None)
    for n in (1, 2):
        share, apart = ply.shares[..., n], cv2.absdiff(*(ply.coordinates[..., 2 * k : 2 * k + 2] for k in (0, n)))
        free = ((apart[..., 0] + apart[..., 1]) / 0.15 - 0.3).clip(0, 1)  # not where it is sewn on
        light = light - 0.5 * _shadow(share * free, 1) * (1 - share)
    return light


def _shadow(cover: Array, zoom: float) -> Array:
    drop = round(1.2 * zoom)
    return blur(np.pad(cover, ((drop, 0), (0, 0)), "edge")[:-drop], 1.6 * zoom)


def _lit(pixels: Array, gain: Array, flare: float = 0) -> Array:
    raised = cv2.add(pixels, (flare,) * 3, dtype=cv2.CV_32F)
    raised *= in_channels(gain)
    return cv2.subtract(raised, (flare,) * 3, dtype=cv2.CV_8U)


def _over(back: Array, front: Array, alpha: Array) -> Array:
    """`mix` for bytes, which is what a photo of many megapixels has room and time for."""
    alpha = alpha.astype(np.float32, copy=False)
    return cv2.blendLinear(front, back, alpha, 1 - alpha)
