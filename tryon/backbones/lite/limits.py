"""What the built-in model cannot dress, each with a sentence that says so."""

from tryon.errors import TryOnError
from tryon.imaging import Array
from tryon.instruction import seen_as
from tryon.perception import Cutout, Subject
from tryon.perception.framing import torso_length
from tryon.perception.heads import Joint, Kind
from tryon.request import Request

PLURALS = {"upper": "tops", "lower": "trousers, shorts and skirts", "dress": "dresses"}
# How far below the neck the photo must reach, in torso lengths, and what that is.
NEEDED = {
    "upper": (0.3, "chest"),
    "lower": (1.45, "legs, down to mid-thigh"),
    "dress": (1.25, "body, down to the thighs"),
}


def accepted(request: Request, categories: list[str]) -> Cutout:
    """`categories` are those on which the weights were trained."""
    try:
        return _accepted(request, categories)
    except TryOnError as error:
        if request.name and error.about != "person":
            raise TryOnError(f"Of the outfit, {request.name} cannot be worn. {error}", error.about) from None
        raise


def _accepted(request: Request, categories: list[str]) -> Cutout:
    subject, cutout, category = request.person.subject, request.cutout, seen_as(request.category)
    if subject is None and cutout and cutout.worn:
        raise TryOnError(
            "No person was found in the person photo, but the garment photo shows one: "
            "swap the two photos, or use a person photo that shows the head and upper body.",
            "person",
        )
    if cutout and cutout.kind == Kind.CLOSE_UP:
        raise TryOnError(
            "The garment photo is a close-up of a detail: use one that shows the whole garment.", "garment"
        )
    if request.guessed:
        raise TryOnError(
            "The garment photo does not seem to show a top, a coat, trousers, shorts, a skirt or a dress, and shoes, "
            "hats and bags need the klein or flux model: if it does show one, set the category.",
            "category",
        )
    if subject is None:
        raise TryOnError(
            "No person was found in the person photo: use one that shows the head and upper body.", "person"
        )
    if not subject.is_upright:
        raise TryOnError(
            "The person in the person photo is not upright: turn the photo, or use a standing one.", "person"
        )
    if subject.faces_away:
        raise TryOnError("The person is seen from behind: use a photo in which they face the camera.", "person")
    if cutout is None:
        raise TryOnError("No garment was found in the garment photo: use one that shows the whole garment.", "garment")
    if category not in categories:
        known = " and ".join(PLURALS[name] for name in categories)
        raise TryOnError(f"These weights dress only {known}, not {PLURALS[category]}: use another garment.", "garment")
    _check_pose(subject, request.person.pixels, category)
    return cutout


def _check_pose(subject: Subject, photo: Array, category: str) -> None:
    if category != "upper" and subject.is_seated:
        raise TryOnError(
            f"The person is seated, and {PLURALS[category]} are drawn only on straight legs: use a standing photo.",
            "person",
        )
    reach, part = NEEDED[category]
    if subject.joints[Joint.NECK, 1] + reach * torso_length(subject.joints) > len(photo):
        raise TryOnError(
            f"For {PLURALS[category]}, the person photo must show the {part}: use one that shows more.", "person"
        )
