"""What follows for the app from a model's card, its device and its OANO."""

from tryon.pipeline import TryOn


def about_oano(model: TryOn) -> str:
    return "Start from noise made for this outfit." if model.oano else model.card.untrained_start


def needs_gpu(model: TryOn) -> bool:
    return model.card.needs_gpu or model.device.type != "cpu"


def default_choices(model: TryOn) -> dict[str, object]:
    return {"model": model.card.name, "steps": model.default_steps, "oano": model.oano is not None}
