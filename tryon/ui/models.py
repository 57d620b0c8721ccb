"""What the app says of each model, and how it runs it."""

from dataclasses import dataclass

from tryon.pipeline import TryOn


@dataclass(frozen=True)
class Profile:
    about: str
    licence: str
    untrained_start: str  # what the OANO switch does where no OANO is loaded
    preview_seconds: float
    suits_cpu: bool


PROFILES = {
    "lite": Profile(
        "lite lays the garment photo's own pixels on the person in about a second, and needs no GPU quota.",
        "`lite` is a small model after the FDM-MFVT method, with weights under CC BY-NC 4.0.",
        "A closed-form start, which is untrained: no OANO is loaded for these weights.",
        preview_seconds=0.3,
        suits_cpu=True,
    ),
    "flux": Profile(
        "flux redraws the clothes photorealistically, and takes seconds on a GPU.",
        "`flux` is FLUX.1-Fill-dev, under the FLUX.1 [dev] Non-Commercial License, by default with OmniTry's "
        "LoRA (Apache-2.0).",
        "A closed-form start from lite's draft: untrained, and unmeasured on FLUX's real weights. "
        "The lite model has the trained OANO.",
        preview_seconds=1.0,
        suits_cpu=False,
    ),
}


def profile_of(model: TryOn) -> Profile:
    return PROFILES[model.backbone.name]


def about_oano(model: TryOn) -> str:
    return "Start from noise made for this outfit." if model.oano else profile_of(model).untrained_start


def needs_gpu(model: TryOn) -> bool:
    return not (profile_of(model).suits_cpu and model.device.type == "cpu")


def default_choices(model: TryOn) -> dict[str, object]:
    return {"model": model.backbone.name, "steps": model.default_steps, "oano": model.oano is not None}
