"""What the built-in model keeps of a person for all their garments."""

from collections.abc import Sequence
from functools import cached_property

from tryon.backbones.lite.drape import Garment
from tryon.backbones.lite.pattern import WAIST
from tryon.backbones.lite.posing import posed
from tryon.backbones.lite.scene import Scene, prepare_scene, shows_more
from tryon.backbones.lite.undressing import Undressing, undress
from tryon.perception import Subject
from tryon.perception.heads import Label
from tryon.request import Person

RIBS = 0.5  # along the trunk: the highest that the rest of a dress reaches, under a short top
HIPS = 1.4  # along the trunk: a top that ends above this lies within the close look


class Wearer:
    """Each part is worked out when it is first needed."""

    def __init__(self, person: Person) -> None:
        assert person.subject
        self.photo, self.upper_body, self.perception = person.pixels, person.subject, person.perception
        self.scenes: dict[bool, Scene] = {}

    @cached_property
    def full_length(self) -> Subject:
        return self.perception.full_length(self.photo, self.upper_body)

    def subject(self, category: str) -> Subject:
        return self.upper_body if category == "upper" else self.full_length

    def undressed(self, garments: Sequence[Garment]) -> tuple[Scene, Undressing]:
        """The legs are looked at only if a new garment or an old one reaches them."""
        has_coat = bool((self.upper_body.probs[-8:, :, Label.UPPER] > 0.3).any())
        is_long = any(garment.category != "upper" or garment.hem > HIPS for garment in garments)
        whole = shows_more(self.photo, self.upper_body) and (is_long or has_coat)
        if whole not in self.scenes:
            looks = [self.upper_body, *([self.full_length] if whole else [])]
            self.scenes[whole] = prepare_scene(self.photo, looks, self.perception.matting)
        categories = ["outer" if garment.is_outer else garment.category for garment in garments]
        scene = posed(self.scenes[whole], categories)
        waist = min(WAIST, max(RIBS, garments[0].hem - 0.15)) if categories == ["upper"] else WAIST
        return scene, undress(scene, *categories, waist=waist)
