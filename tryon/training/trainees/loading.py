"""A trainee for either backbone."""

from pathlib import Path

from tryon.compute.devices import chosen_device
from tryon.errors import TryOnError
from tryon.pipeline import TryOn
from tryon.training.trainees import Trainee
from tryon.training.trainees.lite import LiteTrainee


def load(
    model: str,
    device: str | None,
    weights: Path | None,
    base: str | None,
    adapter: str | None,
    rank: int | None = None,
    clean_garment: bool | None = None,
) -> Trainee:
    """With a `rank`, the adapter is to be trained, and none means a new one. Without, flux's default is OmniTry's."""
    if model == "lite":
        if clean_garment is not None:
            raise TryOnError("The lite model never adds noise to the garment: that option is for flux.")
        lite = TryOn.load("lite", device=device, weights=weights, base=base, adapter=None if rank else adapter)
        return LiteTrainee(lite, rank, Path(adapter) if adapter else None) if rank else LiteTrainee(lite)
    if weights:
        raise TryOnError("The flux model takes a base and an adapter; weights are for lite.")
    from tryon.backbones.flux.adapter import RANK
    from tryon.backbones.flux.files import ADAPTER, BASE, Files
    from tryon.backbones.flux.loading import check_machine
    from tryon.training.trainees.flux import FluxTrainee

    files = Files(base or BASE, adapter or ("" if rank else ADAPTER))
    check_machine(files, device)
    return FluxTrainee(files, chosen_device(device), rank or RANK, clean_garment)
