"""The paper's metrics, from torchmetrics. All but SSIM download a network's weights."""

from collections.abc import Sequence
from importlib import import_module
from typing import Any

import torch
from torch import Tensor, nn

from tryon.errors import TryOnError
from tryon.imaging import Array

KID_SUBSET = 1000


class StandardMetrics:
    """`names` are among ssim, lpips, fid and kid."""

    def __init__(self, names: Sequence[str], device: torch.device) -> None:
        self.names, self.device = names, device
        self.paired: dict[str, Any] = {}
        self.inception: nn.Module | None = None
        try:
            if "ssim" in names:
                self.paired["SSIM"] = _metric("ssim", "StructuralSimilarityIndexMeasure", data_range=1.0).to(device)
            if "lpips" in names:
                self.paired["LPIPS"] = _metric("lpip", "LearnedPerceptualImagePatchSimilarity", normalize=True).to(
                    device
                )
            if {"fid", "kid"} & set(names):
                self.inception = _metric("fid", "FrechetInceptionDistance").inception.to(device)
        except ImportError as error:
            raise TryOnError('These metrics need more packages: pip install "fdm-tryon[perceptual]"') from error

    def between(self, real: Array, made: Array) -> dict[str, float]:
        scores = {}
        for name, metric in self.paired.items():
            scores[name] = float(metric(self._tensor(made) / 255, self._tensor(real) / 255))
            metric.reset()
        return scores

    def features(self, picture: Array) -> dict[str, Tensor]:
        return {"inception": self.inception(self._tensor(picture))[0].cpu()} if self.inception else {}

    def between_sets(self, real: Tensor, made: Tensor) -> dict[str, float]:
        """From each set's Inception features."""
        given, scores = nn.Identity(), {}
        given.num_features = real.shape[1]  # type: ignore[assignment]
        for name, kind, options in (
            ("fid", "FrechetInceptionDistance", {}),
            ("kid", "KernelInceptionDistance", {"subset_size": min(KID_SUBSET, len(real))}),
        ):
            if name in self.names:
                metric = _metric(name, kind, feature=given, **options)
                metric.update(real, real=True)
                metric.update(made, real=False)
                scores[name.upper()] = float(metric.compute() if name == "fid" else metric.compute()[0])
        return scores

    def _tensor(self, picture: Array) -> Tensor:
        return torch.from_numpy(picture).permute(2, 0, 1)[None].to(self.device)


def _metric(module: str, name: str, **options: Any) -> Any:
    return getattr(import_module(f"torchmetrics.image.{module}"), name)(sync_on_compute=False, **options)
