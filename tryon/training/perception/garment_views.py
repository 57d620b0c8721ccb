"""Views of garments: as photographed, set among other things, cut out, from too close, and worn."""

from collections.abc import Iterator
from dataclasses import replace

import cv2
import numpy as np
from numpy.random import Generator

from tryon.datasets import poses
from tryon.datasets.garment_labels import BACKDROP, CLOTH, part_of
from tryon.datasets.person_labels import BACKGROUND
from tryon.datasets.targets import ANY, one_of, only, sampled
from tryon.imaging import Array, Box, Size, blur, mix, resize, shrink, size_of
from tryon.perception.cutouts import Matte
from tryon.perception.heads import GARMENT_PIXELS, GARMENT_SIZE, KINDS, FineLabel, Kind, Part
from tryon.training.perception import people, scenery, views
from tryon.training.perception.garments import Garment
from tryon.training.perception.views import Props, View

TOPS, BOTTOMS = one_of(*KINDS["upper"]), one_of(*KINDS["lower"])
DETAILED = 150**2  # the pixels from which a worn garment can give a close-up
LEFT, RIGHT = part_of(Part.LEFT_LIMB), part_of(Part.RIGHT_LIMB)


def garment_views(garments: Iterator[Garment], props: Props, rng: Generator) -> Iterator[View]:
    """Those whose parts are known are seen most often."""
    top = None
    for garment in garments:
        yield _view(garment, _as_framed(garment, rng), rng)
        if not garment.mask.any():
            continue
        for _ in range(3 if garment.has_parts else int(rng.random() < 0.15)):
            yield cut_out_view(_moved(_recoloured(garment, props, 0.3, rng), rng), rng)
        if rng.random() < 0.3 + 0.5 * garment.has_parts:
            yield _view(changed := _on_other_ground(garment, props, rng), _as_framed(changed, rng), rng)
        for _ in range(int(rng.random() < 0.6) + (garment.kinds in (one_of(Kind.SKIRT), one_of(Kind.DRESS)))):
            staged = _staged(_moved(_recoloured(garment, props, 0.5, rng), rng), props, rng)
            yield _view(staged, Box(0, 0, *size_of(staged.photo)), rng)
        if garment.kinds != one_of(Kind.OTHER) and rng.random() < 0.06:
            yield _close_up(garment.photo, garment.mask, rng)
        if garment.kinds & TOPS:
            top = garment
        elif top and garment.kinds & BOTTOMS and rng.random() < 0.1:
            staged = _staged(_two_piece(top, garment, rng), props, rng)
            yield _view(staged, Box(0, 0, *size_of(staged.photo)), rng)


def worn_views(figure: people.Figure, props: Props, rng: Generator) -> Iterator[View]:
    """One view. The person head does the cutting out, so here the mask is only the figure."""
    figure, choice = views.restyled(figure, props, 0.6, rng), rng.random()
    upper = only(figure.targets, one_of(FineLabel.OUTER, FineLabel.TOP))
    largest = max(upper, *(figure.targets == one_of(x) for x in (FineLabel.BOTTOM, FineLabel.DRESS)), key=np.sum)
    if choice < 0.15 and largest.sum() > DETAILED:
        yield _close_up(figure.photo, largest, rng)
    elif choice < 0.25 and upper.mean() > 0.05 and (figure.body[:9, 2] > 0).all():
        yield cut_out_view(Garment(figure.photo, np.where(upper, _parts_on(figure), BACKDROP), TOPS), rng)
    else:
        skirted = views.in_long_skirt(figure, rng)
        window, is_on_bottom = views.shop_window(skirted, rng)
        in_dress = (skirted.targets == one_of(FineLabel.DRESS)).sum() > 2 * upper.sum()
        on_sale = one_of(Kind.DRESS) if in_dress else BOTTOMS if is_on_bottom and choice < 0.85 else TOPS
        on_sale = on_sale if skirted is figure else BOTTOMS
        figure = views.cropped(skirted, window) if choice < 0.85 else skirted
        worn = Garment(figure.photo, np.where(figure.targets == BACKGROUND, BACKDROP, CLOTH), one_of(Kind.WORN))
        yield _view(worn, Box(0, 0, *size_of(figure.photo)).fitted(GARMENT_SIZE), rng) | {"on_sale": np.array(on_sale)}


def cut_out_view(garment: Garment, rng: Generator) -> View:
    """As the app's second look sees it."""
    box = Box.of(garment.mask).fitted(GARMENT_SIZE, 1.08)
    matte = Matte(box, box.cut(blur(garment.mask, 0.6), GARMENT_PIXELS, cv2.BORDER_CONSTANT))
    pixels = matte.on_grey(scenery.photographed(garment.photo, rng), GARMENT_PIXELS)
    return _mirrored(pixels, _targets_in(garment.targets, box), garment.kinds, rng)


def _as_framed(garment: Garment, rng: Generator) -> Box:
    return Box(0, 0, *size_of(garment.photo)).fitted(GARMENT_SIZE, rng.choice([1, rng.uniform(0.9, 1.2)]))


def _recoloured(garment: Garment, props: Props, chance: float, rng: Generator) -> Garment:
    """Often white or plain, and as smooth as a shop's photo; or in a print."""
    if rng.random() > chance:
        return replace(garment, photo=np.ascontiguousarray(garment.photo[..., rng.permutation(3)]))
    colour = np.full(3, rng.uniform(215, 248)) if rng.random() < 0.35 else rng.uniform(10, 190) + rng.uniform(0, 60, 3)
    if rng.random() < 0.25:
        colour = scenery.swatch(props.products, size_of(garment.photo), rng)
    return replace(garment, photo=scenery.dyed(garment.photo, garment.mask, colour, rng.uniform(0.2, 0.9)))


def _ground(size: Size, props: Props, rng: Generator) -> Array:
    if rng.random() < 0.4:
        return scenery.tiled(props.home, size, rng)
    return scenery.swatch((props.products, props.home, props.street)[rng.integers(3)], size, rng)


def _on_other_ground(garment: Garment, props: Props, rng: Generator) -> Garment:
    """The photo's own ground, with its creases, shadows and hanger, in a pattern or in the garment's colour."""
    photo, mask = garment.photo, garment.mask
    colour = np.median(photo[mask], 0) * rng.uniform(0.75, 1.25) + rng.normal(0, 6, 3)
    ground = colour if rng.random() < 0.25 else _ground(size_of(photo), props, rng)
    return replace(garment, photo=scenery.dyed(photo, ~mask, ground, rng.uniform(0.6, 1)))


def _moved(garment: Garment, rng: Generator) -> Garment:
    """Turned and stretched a little, in the middle of a square."""
    box, side = Box.of(garment.mask), 448
    middle = box.left + box.width / 2, box.top + box.height / 2
    move = cv2.getRotationMatrix2D(middle, rng.normal(0, 5), side / max(box.size) * rng.uniform(0.6, 0.9))
    move[0] *= rng.uniform(0.85, 1.12)
    move[:, 2] += side / 2 - move @ (*middle, 1)
    targets = cv2.warpAffine(garment.targets, move, (side, side), None, cv2.INTER_NEAREST, borderValue=(int(BACKDROP),))
    return replace(garment, photo=cv2.warpAffine(garment.photo, move, (side, side)), targets=targets)


def _staged(garment: Garment, props: Props, rng: Generator) -> Garment:
    """With a shadow and perhaps a hanger, on white, on a floor or a rug, or in a shop's page.

    A print in the backdrop's colour is no hole.
    """
    size, mask, choice = size_of(garment.photo), garment.mask, rng.random()
    picture = (scenery.plain(size, rng) if choice < 0.5 else _ground(size, props, rng)).astype(np.float32)
    if choice > 0.85:
        rug = Box.of(mask).fitted((int(rng.integers(6, 12)), 9), rng.uniform(0.8, 1.2)).overlap(size)[0]
        picture[rug] = _ground(size, props, rng)[rug]
    cloth = mix(garment.photo.astype(np.float32), picture[0, 0], scenery.motif(mask, rng) * (rng.random() < 0.55))
    shadow = np.roll(blur(mask, rng.uniform(2, 8)), rng.integers(-8, 9, 2).tolist(), (0, 1)) * rng.uniform(-0.4, 0.5)
    picture *= 1 - shadow.clip(0)[..., None]
    behind, front = np.multiply(scenery.hanger(mask, bool(garment.kinds & BOTTOMS), rng), rng.random() < 0.4)
    colour = np.array([(20, 20, 20), (225, 225, 220), (190, 140, 85), rng.uniform(0, 255, 3)][rng.integers(4)])
    picture = mix(mix(mix(picture, colour, behind), cloth, blur(shrink(mask, 1), 0.6)), colour, front)
    photo, targets = (
        picture.clip(0, 255).astype(np.uint8),
        np.where(shrink(mask, 1) & (front < 0.5), garment.targets, BACKDROP),
    )
    if rng.random() < 0.15:
        side = round(size[0] * rng.uniform(0.35, 0.8))
        left, top = rng.integers(0, size[0] - side, 2).tolist()
        place = Box(left, top, side, side).overlap(size)[0]
        page, on_page = scenery.page(props.products, size, rng), np.full_like(targets, BACKDROP)
        page[place], on_page[place] = resize(photo, (side, side)), resize(targets, (side, side), nearest=True)
        photo, targets = page, on_page
    return replace(garment, photo=photo, targets=targets)


def _two_piece(top: Garment, bottom: Garment, rng: Generator) -> Garment:
    """A top above a bottom of its colour."""
    photo, targets = np.zeros((448, 448, 3), np.uint8), np.full((448, 448), BACKDROP)
    colour, row = rng.uniform(10, 240, 3), 20
    for piece, width in ((top, 170), (bottom, 130)):
        box = Box.of(piece.mask)
        size = width, min(230 if piece is bottom else 160, round(width * box.height / box.width))
        place = Box(224 - width // 2, row, *size).overlap((448, 448))[0]
        photo[place] = box.cut(scenery.dyed(piece.photo, piece.mask, colour, 0.5), size)
        targets[place] = np.where(box.cut(piece.mask.astype(np.float32), size) > 0.5, CLOTH, BACKDROP)
        row += size[1] + int(rng.integers(0, 16))
    return Garment(photo, targets, one_of(Kind.DRESS))


def _close_up(photo: Array, mask: Array, rng: Generator) -> View:
    """Most show a neckline, a cuff or a hem. The frame cuts off most of the garment, on three sides or all four."""
    places = np.argwhere(mask & ~shrink(mask, 0.15 * min(Box.of(mask).size)) if rng.random() < 0.7 else mask)
    for y, x in rng.choice(places if len(places) else np.argwhere(mask), 20):
        side = min(max(Box.of(mask).size) * rng.uniform(0.35, 0.7), *mask.shape)
        window = Box.around(x, y, side * rng.uniform(0.75, 1), side).overlap(size_of(photo))[0]
        shown = mask[window]
        cuts = sum(edge.mean() > 0.2 for edge in (shown[0], shown[-1], shown[:, 0], shown[:, -1]))
        if cuts >= 3 and shown.sum() < 0.45 * mask.sum():
            break
    detail = Garment(photo[window], np.full(shown.shape, ANY), one_of(Kind.CLOSE_UP))
    return _view(detail, Box(0, 0, *size_of(shown)).fitted(GARMENT_SIZE), rng)


def _parts_on(figure: people.Figure) -> Array:
    """A worn top's sleeves lie along the arms, and its body along the spine."""

    def gap(joints: list[int]) -> Array:
        return poses.distance_to_lines([figure.body[joints, :2]], figure.targets.shape) / poses.torso_of(figure.body)

    gaps = np.stack([gap([poses.NECK, poses.PELVIS]) - 0.15, *(gap(arm) for arm in poses.ARMS)])
    near = gaps <= gaps.min(0).clip(0) + 0.04
    return (near[0] * part_of(Part.BODY, Part.HOOD) | near[1] * LEFT | near[2] * RIGHT).astype(np.int16)


def _targets_in(targets: Array, box: Box) -> Array:
    """Past the photo's edges nothing is known."""
    padded, (in_photo, in_box) = np.full(box.size[::-1], ANY), box.overlap(size_of(targets))
    padded[in_box] = targets[in_photo]
    return resize(padded, GARMENT_PIXELS, nearest=True)


def _view(garment: Garment, box: Box, rng: Generator) -> View:
    """Some are as soft as an enlarged detail is, or softness would be what tells a close-up."""
    is_soft = garment.kinds != one_of(Kind.CLOSE_UP) and rng.random() < 0.35
    pixels = box.cut(garment.photo, (int(rng.integers(90, 220)),) * 2 if is_soft else GARMENT_PIXELS)
    pixels = scenery.photographed(resize(pixels, GARMENT_PIXELS), rng)
    return _mirrored(pixels, _targets_in(garment.targets, box), garment.kinds, rng)


def _mirrored(pixels: Array, targets: Array, kinds: np.int16, rng: Generator) -> View:
    """Half of the time."""
    if rng.random() < 0.5:
        pixels, targets = pixels[:, ::-1], targets[:, ::-1]
        targets = targets & ~(LEFT | RIGHT) | (targets & LEFT) << 1 | (targets & RIGHT) >> 1
    return {"pixels": pixels, "kinds": np.array(kinds), "on_sale": np.array(ANY), **sampled(targets, rng)}
