"""How well perception sees people and garments that it was not trained on."""

from functools import partial
from pathlib import Path

import numpy as np

from tryon.compute import processes
from tryon.datasets import garment_labels, poses
from tryon.datasets.person_labels import CLOTH, street_targets, tags_of
from tryon.datasets.sources import BODY_25_JOINTS, Sources, notes
from tryon.datasets.targets import one_of, only
from tryon.imaging import Array, resize, shrink, size_of
from tryon.io.photos import read_pixels
from tryon.perception import Cutout, Perception, Subject
from tryon.perception.heads import ARMS, GARMENT_LABELS, GARMENT_SIZE, LEGS, WORN, FineLabel, Kind, Part
from tryon.perception.matting import labels_of

MAX_MISSED, MAX_TAKEN, MARGIN = 0.02, 0.05, 2  # the margin, in pixels, allows for the label maps' own edges
REPLACED = {
    "upper": one_of(FineLabel.OUTER, FineLabel.TOP),
    "lower": one_of(FineLabel.BOTTOM),
    "dress": one_of(FineLabel.DRESS),
}
KEPT = one_of(FineLabel.SHOES), one_of(FineLabel.CARRIED), poses.SKIN
LIMB_JOINTS = [joint for limb in (*ARMS, *LEGS) for joint in limb[1:]]
Checks = dict[str, list[float]]


def of_people(perception: Perception, sources: Sources, limit: int | None = None) -> dict[str, float]:
    photos = sources.street()[:limit] + sources.people()[:limit] + [person for person, _ in sources.pairs()[:limit]]
    check = partial(_person_checks, perception, sources, set(sources.labelled_street()))
    return _means(processes.each(photos, check, "people", lambda photo: photo.name))


def of_garments(perception: Perception, sources: Sources, limit: int | None = None) -> dict[str, float]:
    products = [(cloth, "upper") for _, cloth in sources.pairs()]
    sets = {"products": products, "home": sources.home(), "catalogue": sources.catalogue()}
    photos = [(name, *garment) for name, found in sets.items() for garment in found[:limit]]
    check = partial(_garment_checks, perception)
    return _means(processes.each(photos, check, "garments", lambda photo: photo[1].name))


def _person_checks(perception: Perception, sources: Sources, labelled: set[Path], path: Path) -> Checks:
    photo = read_pixels(path)
    if not (close := perception.subject(photo)):
        return {"people not found": [1], "standing people refused": [1]}
    full, is_seated = perception.full_length(photo, close), "seated" in tags_of(path)
    checks: Checks = {"people not found": [0], "people seen from behind": [close.faces_away]}
    refused = close.is_seated or close.faces_away or not close.is_upright
    checks[f"{'seated' if is_seated else 'standing'} people refused"] = [refused]
    if (body := poses.mediapipe_pose(path, size_of(photo))) is not None:
        true = body[BODY_25_JOINTS][LIMB_JOINTS]
        gaps = np.linalg.norm(full.joints[LIMB_JOINTS, :2] - true[:, :2], axis=1) / poses.torso_of(body)
        checks["limb joints within a tenth of a torso"] = (gaps[true[:, 2] > 0] < 0.1).tolist()
    if path in labelled:
        targets = street_targets(sources.street_classes(path))
        matted = [_matted(photo, look, perception) for look in (close, full)]
        errors = [
            label_errors(_replaced(matted[category != "upper"], category), targets, category) for category in REPLACED
        ]
        missed, taken = np.max(errors, 0)
        checks |= {"garment missed, mean": [missed], "shoe, bag or limb taken, mean": [taken]}
        checks["street photos mislabelled"] = [missed > MAX_MISSED or taken > MAX_TAKEN]
        checks["garment under other labels, mean"] = [
            share for look in (close, full) for share in mixed_shares(*_labels_and_targets(look, targets))
        ]
    return checks


def label_errors(replaced: Array, targets: Array, category: str) -> tuple[float, float]:
    """The share of the garment that is missed, and the largest share of shoes, bags or skin that is taken for it.

    `replaced` is 1 or 0 within the try-on's window, and NaN outside it.
    """

    def share(classes: np.int16) -> float | None:
        region = shrink(only(targets, classes), MARGIN) & ~np.isnan(replaced)
        return float(replaced[region].mean()) if region.sum() > 200 else None

    if (found := share(REPLACED[category])) is None:
        return 0.0, 0.0
    return 1 - found, max(share(classes) or 0.0 for classes in KEPT)


def mixed_shares(labels: Array, targets: Array) -> list[float]:
    """For each true garment: of what is seen as cloth in it, the share that lacks its commonest FineLabel."""
    regions = [shrink(targets == garment, MARGIN) for garment in np.unique(targets[only(targets, CLOTH)])]
    counts = [np.bincount(labels[region], minlength=len(FineLabel))[GARMENT_LABELS] for region in regions]
    return [float(1 - count.max() / count.sum()) for count in counts if count.sum() > 1000]


def _labels_and_targets(subject: Subject, targets: Array) -> tuple[Array, Array]:
    """Where the subject's window and the photo overlap."""
    in_photo, in_box = subject.box.overlap(size_of(targets))
    return resize(subject.fine_probs, subject.box.size)[in_box].argmax(-1), targets[in_photo]


def _matted(photo: Array, subject: Subject, perception: Perception) -> Array:
    """The photo's values of Label, and NaN outside the subject's window."""
    coverage = perception.matting.coverage(subject.box.cut(photo, subject.box.size), subject.probs)
    labels, (in_photo, in_box) = np.full(photo.shape[:2], np.nan), subject.box.overlap(size_of(photo))
    labels[in_photo] = labels_of(coverage.argmax(0), subject.probs)[in_box]
    return labels


def _replaced(labels: Array, category: str) -> Array:
    return np.where(np.isnan(labels), np.nan, np.isin(labels, WORN[category]))


def _garment_checks(perception: Perception, garment: tuple[str, Path, str]) -> Checks:
    source, path, truth = garment
    cutout = perception.cutout(photo := read_pixels(path, "garment"))
    found = {Kind.OTHER: "other", Kind.CLOSE_UP: "close-up"}.get(cutout.kind, cutout.category) if cutout else "other"
    if truth not in REPLACED:
        return {f"auto refuses {'shoes and hats' if truth == 'other' else 'close-ups'}": [found not in REPLACED]}
    checks: Checks = {"auto category": [found == truth], f"auto category, {source}": [found == truth]}
    checks["garments refused"] = [found not in REPLACED]
    if cutout and (polygons := notes(garment_labels.PARTS).get(path.stem)) is not None:
        checks |= _part_checks(
            cutout, garment_labels.drawn(polygons, np.full(photo.shape[:2], garment_labels.part_of(Part.BODY)))
        )
    return checks


def _part_checks(cutout: Cutout, targets: Array) -> Checks:
    targets, cloth = resize(cutout.box.cut(targets, cutout.box.size), GARMENT_SIZE, nearest=True), cutout.alpha > 0.5
    masks = {part: (cloth & (cutout.parts == part), cloth & (targets == garment_labels.part_of(part))) for part in Part}
    return {
        f"{part.name.lower().replace('_', ' ')} IoU": [(found & true).sum() / (found | true).sum()]
        for part, (found, true) in masks.items()
        if true.sum() > 50
    }


def _means(checks: list[Checks]) -> dict[str, float]:
    values = {name: [x for some in checks for x in some.get(name, [])] for name in sorted(set().union(*checks))}
    return {name: float(np.mean(found)) for name, found in values.items() if found}
