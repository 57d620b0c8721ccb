"""Views of people, framed as the app frames them, and with what misleads the heads painted in."""

from dataclasses import dataclass, replace
from pathlib import Path

import cv2
import numpy as np
from numpy.random import Generator

from tryon.datasets import poses
from tryon.datasets.person_labels import BACKGROUND, CLOTH, street_targets
from tryon.datasets.sources import BODY_25_JOINTS, Sources
from tryon.datasets.targets import ANY, one_of, only, sampled
from tryon.imaging import Array, Box, Size, blur, grow, largest_region, mix, resize, size_of
from tryon.io.photos import read_pixels
from tryon.perception.framing import full_length_box, upper_body_box
from tryon.perception.heads import FULL_LENGTH_SIZE, MIRRORED_JOINTS, PERSON_SIZE, FineLabel
from tryon.training.perception import scenery
from tryon.training.perception.people import Figure

View = dict[str, Array]
SIZES = {"close": PERSON_SIZE, "full": FULL_LENGTH_SIZE, "tall": (196, 294), "wide": (308, 196)}


@dataclass(frozen=True)
class Props:
    """Photos from which backdrops, prints and bags are cut."""

    products: list[Path]
    street: list[Path]
    home: list[Path]
    trousers: list[Path]
    labelled: list[Path]  # of `street`
    sources: Sources

    @classmethod
    def of(cls, sources: Sources) -> "Props":
        products = [cloth for _, cloth in sources.pairs()]
        home = [path for path, _ in sources.home()] or products
        trousers = [path for path in home if path.parent.name == "pants"] or home
        return cls(products, sources.street() or products, home, trousers, sources.labelled_street(), sources)


def person_view(figure: Figure, framing: str, props: Props, rng: Generator) -> View:
    """`close` and `full` are the windows of a try-on. `tall` and `wide` are first looks at a whole photo."""
    size, as_in_shop = SIZES[framing], rng.random() < {"close": 0.25, "tall": 0.45}.get(framing, 0)
    figure = restyled(figure, props, 0.65 if as_in_shop else 0.15, rng)
    if rng.random() < 0.08:
        figure = in_denim(figure, props, rng)
    if rng.random() < 0.15:
        figure = trimmed(figure, props, rng)
    if rng.random() < 0.12:
        figure = with_bag(figure, props, rng)
    if not as_in_shop and framing != "full" and rng.random() < 0.03:
        figure = _turned(figure, int(rng.integers(1, 4)))
    if rng.random() < 0.6:
        figure = leaning(figure, rng)
    joints = np.abs(figure.body[BODY_25_JOINTS])
    if as_in_shop:
        figure = in_long_skirt(figure, rng)
        figure = cropped(figure, shop_window(figure, rng)[0])
        box = Box(0, 0, *size_of(figure.photo)).fitted(size)
    elif framing in ("close", "full"):
        box = upper_body_box(joints) if framing == "close" else full_length_box(joints, rng.uniform(3.7, 4.3))
        zoom, shift = rng.uniform(0.85, 1.2), rng.normal(0, 0.025, 2) * box.height
        box = replace(box, left=box.left + round(shift[0]), top=box.top + round(shift[1])).fitted(size, zoom)
        if rng.random() < 0.25:
            end = max(box.top + rng.uniform(0.55, 0.95) * box.height, joints[1, 1] + 8, 8)
            figure = cropped(figure, Box(0, 0, figure.photo.shape[1], round(end)))
    else:
        figure = _set_in_scene(figure, size, props, rng)
        box = Box(0, 0, *size)
    return _view(figure, box, size, rng)


def nobody_view(photo: Array, mask: Array, framing: str, rng: Generator) -> View:
    """A garment alone, framed as if someone wore it. It has no joints, skin or hair."""
    size, box = SIZES[framing], Box(0, 0, *size_of(photo))
    if framing == "close":
        garment = Box.of(mask)
        box = replace(garment, top=garment.top - round(rng.uniform(0.1, 0.35) * garment.height))
    targets = np.where(mask, CLOTH | BACKGROUND, BACKGROUND)
    figure = Figure(photo, targets, np.zeros((25, 3)), faces_away=poses.UNKNOWN)
    return _view(figure, box.fitted(size, rng.uniform(0.9, 1.2)), size, rng)


def restyled(figure: Figure, props: Props, new_backdrop: float, rng: Generator) -> Figure:
    """Darker skin, cloth in the colour of the skin or the wall, loud prints, and another backdrop."""
    photo, targets, size = figure.photo, figure.targets, size_of(figure.photo)
    skin, background = only(targets, poses.SKIN), targets == BACKGROUND
    if rng.random() < 0.2:
        curve = np.linspace(0, 1, 256)[:, None] ** rng.uniform(1, 1.4) * rng.uniform(0.4, 0.8) ** np.array(
            [0.9, 1.05, 1.1]
        )
        darker = cv2.LUT(photo, (255 * curve).astype(np.uint8)[None])
        photo = mix(photo.astype(np.float32), darker, blur(skin, 0.8)).astype(np.uint8)
    in_studio = background.any() and photo[background][::50].std() < 15
    if rng.random() < max(new_backdrop, 0.3 * in_studio):
        backdrop = scenery.outdoors(props.street, size, rng) if in_studio else scenery.plain(size, rng)
        backdrop = scenery.tiled(props.home, size, rng) if rng.random() < 0.15 else backdrop
        photo = mix(photo.astype(np.float32), backdrop, blur(grow(background, 1), 0.7)).astype(np.uint8)
    for garment in np.flatnonzero(np.bincount(targets[only(targets, CLOTH)]) > 1500):
        mask = targets == garment
        if rng.random() < 0.27 and skin.any() and (wall := background & grow(mask, 25)).any():
            colours = np.median(photo[skin], 0), np.median(photo[wall], 0), np.full(3, 235), rng.uniform(0, 240, 3)
            colour = _print(mask, props, rng) if rng.random() < 0.35 else colours[rng.integers(4)] + rng.normal(0, 6, 3)
            photo = scenery.dyed(photo, mask, colour, rng.uniform(0.25, 0.7))
    return replace(figure, photo=photo)


def in_denim(figure: Figure, props: Props, rng: Generator) -> Figure:
    """The upper garments in the cloth of a pair of jeans, which does not make them a bottom."""
    outer = figure.targets == one_of(FineLabel.OUTER)
    mask = outer if outer.sum() > 1500 else only(figure.targets, one_of(FineLabel.OUTER, FineLabel.TOP))
    if not mask.any():
        return figure
    swatches = [resize(scenery.any_photo(props.trousers, rng), (384, 512))[70:200, 130:255] for _ in range(4)]
    swatch = max(swatches, key=lambda swatch: np.diff(np.median(swatch, (0, 1))[[0, 2]])[0])  # the bluest
    swatch = resize(swatch, (Box.of(mask).width // 2 + 8,) * 2) * rng.uniform(0.35, 1.1)
    denim = Box(0, 0, *size_of(mask)).cut(swatch, size_of(mask), cv2.BORDER_REFLECT)
    return replace(figure, photo=scenery.dyed(figure.photo, mask, denim, rng.uniform(0.5, 1)))


def trimmed(figure: Figure, props: Props, rng: Generator) -> Figure:
    """A garment's cuffs and collar, its hem or its sleeves in another cloth, which leaves it one garment."""
    photo, targets, torso = figure.photo, figure.targets, poses.torso_of(figure.body)
    garments = np.flatnonzero(np.bincount(targets[only(targets, CLOTH)]) > 1500)
    if not len(garments):
        return figure
    garment = targets == rng.choice(garments)
    if (choice := rng.random()) < 0.5:
        trim = grow(only(targets, poses.SKIN), torso * rng.uniform(0.04, 0.14))
    elif choice < 0.75:
        hem = len(garment) - garment[::-1].argmax(0)
        hem = np.maximum(hem, np.median(hem[garment.any(0)]))
        trim = np.arange(len(garment))[:, None] > hem - torso * rng.uniform(0.05, 0.2)
    else:
        trim = (poses.skin_labels(figure.body, targets.shape) & one_of(FineLabel.TORSO, FineLabel.LEG)) == 0
    if not (trim := trim & garment).any():
        return figure
    beside = [photo[mask] for mask in (targets == one_of(FineLabel.HAIR), (targets == BACKGROUND) & grow(trim, 25))]
    colours = [np.full(3, 235), np.full(3, 25), rng.uniform(0, 240, 3), *(np.median(c, 0) for c in beside if len(c))]
    colour = _print(garment, props, rng) if rng.random() < 0.3 else colours[rng.integers(len(colours))]
    return replace(figure, photo=scenery.dyed(photo, trim, colour, rng.uniform(0.4, 0.9)))


def with_bag(figure: Figure, props: Props, rng: Generator) -> Figure:
    """Someone else's bag at a wrist: behind the hands, and in front of the clothes."""
    carried, paths = one_of(FineLabel.CARRIED), props.labelled
    wrists = [figure.body[arm[2], :2] for arm in poses.ARMS if figure.body[arm[2], 2] > 0]
    for n in rng.permutation(len(paths))[: 4 * bool(wrists)]:
        mask = largest_region(street_targets(props.sources.street_classes(paths[n])) == carried)
        if mask.sum() < 1000:
            continue
        bag, scale = Box.of(mask), poses.torso_of(figure.body) * rng.uniform(0.3, 0.55) / mask.sum() ** 0.5
        extent = np.multiply(bag.size, scale) + 2
        wrist = wrists[rng.integers(len(wrists))]
        place = Box.around(*(wrist + extent * rng.uniform((-0.3, -0.2), (0.3, 0.55))), *extent)
        in_photo, in_box = place.overlap(size_of(figure.photo))
        pixels, alpha = figure.photo.copy(), np.zeros(figure.targets.shape, np.float32)
        pixels[in_photo] = bag.cut(read_pixels(paths[n]), place.size)[in_box]
        alpha[in_photo] = bag.cut(mask.astype(np.float32), place.size)[in_box]
        alpha[only(figure.targets, poses.SKIN) & (figure.targets & one_of(FineLabel.HAND) != 0)] = 0
        photo = mix(figure.photo.astype(np.float32), pixels, blur(alpha, 0.6)).astype(np.uint8)
        return replace(figure, photo=photo, targets=np.where(alpha > 0.5, carried, figure.targets))
    return figure


def in_long_skirt(figure: Figure, rng: Generator) -> Figure:
    """At times, someone in a dress from the waist down. Shops show skirts so, and the street has few long ones."""
    dress, torso = figure.targets == one_of(FineLabel.DRESS), poses.torso_of(figure.body)
    waist = round(figure.body[poses.NECK, 1] + rng.uniform(0.6, 0.85) * torso)
    if rng.random() < 0.6 or dress[waist:].sum() < max(0.3 * torso**2, 0.4 * dress.sum()):
        return figure
    skirted = replace(figure, targets=np.where(dress, one_of(FineLabel.BOTTOM), figure.targets))
    return cropped(skirted, Box(0, waist, *size_of(dress)))


def shop_window(figure: Figure, rng: Generator) -> tuple[Box, bool]:
    """As a shop frames its model: round the top, often without the head; or round the bottom, and then with True."""
    bottom, whole = figure.targets == one_of(FineLabel.BOTTOM), Box.of(figure.targets != BACKGROUND)
    torso, neck = poses.torso_of(figure.body), figure.body[poses.NECK, 1]
    if is_on_bottom := bool(bottom.mean() > 0.03 and rng.random() < 0.65):
        hem = Box.of(bottom).top + Box.of(bottom).height
        top, end = Box.of(bottom).top - torso * rng.uniform(0.05, 0.5), hem + torso * rng.uniform(0.1, 1.4)
    else:
        top, end = neck - torso * rng.uniform(0.15, 0.8), neck + torso * rng.uniform(1.15, 2.2)
    top, end = np.clip(top, 0, len(bottom) - 40), np.clip(end, 40, len(bottom))
    width = max(whole.width, 0.75 * (end - top))
    return Box.around(whole.left + whole.width / 2, (top + end) / 2, width, max(32, end - top)), is_on_bottom


def cropped(figure: Figure, box: Box) -> Figure:
    (rows, columns), _ = box.overlap(size_of(figure.photo))
    body = figure.body - (columns.start, rows.start, 0)
    body[((body[:, :2] < 0) | (body[:, :2] > size_of(figure.targets[rows, columns]))).any(1), 2] = 0
    return replace(figure, photo=figure.photo[rows, columns], targets=figure.targets[rows, columns], body=body)


def leaning(figure: Figure, rng: Generator) -> Figure:
    """Tilted a little, and often of a broader build."""
    size = size_of(figure.photo)
    move = cv2.getRotationMatrix2D(figure.body[poses.NECK, :2].tolist(), rng.normal(0, 6), 1)
    move[0] *= (stretch := rng.uniform(0.92, 1.3))
    size = round(size[0] * stretch), size[1]
    photo = cv2.warpAffine(figure.photo, move, size, None, cv2.INTER_CUBIC, cv2.BORDER_REPLICATE)
    targets = cv2.warpAffine(figure.targets, move, size, None, cv2.INTER_NEAREST, cv2.BORDER_REPLICATE)
    body = np.column_stack([figure.body[:, :2] @ move[:, :2].T + move[:, 2], figure.body[:, 2]])
    return cropped(replace(figure, photo=photo, targets=targets, body=body), Box(0, 0, *size))


def _turned(figure: Figure, quarters: int) -> Figure:
    """Such a photo is refused, and for that its face and clothes must be found."""
    for _ in range(quarters):
        x, y, confidence = figure.body.T
        body = np.column_stack([y, figure.photo.shape[1] - x, confidence])
        figure = replace(
            figure, photo=np.rot90(figure.photo).copy(), targets=np.rot90(figure.targets).copy(), body=body
        )
    return figure


def _print(mask: Array, props: Props, rng: Generator) -> Array:
    """A pattern to fill the mask: the middle of a product photo, or a picture of someone on a plain ground."""
    box, size = Box.of(mask), size_of(mask)
    if rng.random() < 0.25:
        pattern = np.full((*mask.shape, 3), rng.uniform(0, 255, 3), np.uint8)
        place = box.fitted((3, 4), rng.uniform(0.3, 0.45))
        in_photo, in_box = place.overlap(size)
        person = scenery.any_photo(props.street, rng)
        pattern[in_photo] = resize(person[: len(person) // 2], place.size)[in_box]
        return pattern
    swatches = [resize(scenery.any_photo(props.products, rng), (192, 256))[75:185, 62:130] for _ in range(3)]
    swatch = resize(max(swatches, key=lambda swatch: swatch.std((0, 1)).sum()), (box.width // 2 + 8, box.width + 8))
    return Box(0, 0, *size).cut(swatch, size, cv2.BORDER_REFLECT)


def _set_in_scene(figure: Figure, size: Size, props: Props, rng: Generator) -> Figure:
    """The photo, as a part of a street or of a page."""
    scale = min(np.divide(size, size_of(figure.photo))) * rng.uniform(0.45, 1.15)
    extent = np.maximum(np.multiply(size_of(figure.photo), scale), 1)
    box = Box.around(*(extent / 2 + rng.random(2) * (size - extent)), *extent)
    photo = scenery.page(props.products, size, rng) if rng.random() < 0.4 else scenery.outdoors(props.street, size, rng)
    targets, (in_photo, in_box) = np.full(size[::-1], BACKGROUND), box.overlap(size)
    photo[in_photo] = resize(figure.photo, box.size)[in_box]
    targets[in_photo] = resize(figure.targets, box.size, nearest=True)[in_box]
    return replace(figure, photo=photo, targets=targets, body=figure.body * (scale, scale, 1) + (box.left, box.top, 0))


def _view(figure: Figure, box: Box, size: Size, rng: Generator) -> View:
    targets, (in_photo, in_box) = np.full(box.size[::-1], ANY), box.overlap(size_of(figure.photo))
    targets[in_box] = figure.targets[in_photo]
    targets = resize(targets, (3 * size[0] // 2, 3 * size[1] // 2), nearest=True)
    pixels, joints = scenery.photographed(box.cut(figure.photo, size), rng), figure.body[BODY_25_JOINTS]
    joints = np.column_stack([box.locate(joints[:, :2]), joints[:, 2]])
    if rng.random() < 0.5:
        pixels, targets, joints = pixels[:, ::-1], targets[:, ::-1].copy(), joints[MIRRORED_JOINTS] * (-1, 1, 1)
    pose = {"seated": np.array(figure.is_seated, np.float32), "away": np.array(figure.faces_away, np.float32)}
    return {"pixels": pixels, "joints": joints.astype(np.float32), **pose, **sampled(targets, rng)}
