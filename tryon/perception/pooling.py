"""Affinity pooling: the cells of one garment vote together on which garment it is."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from tryon.compute.layers import Residual, scaled, zeroed

WIDTH, EMBEDDING = 96, 32
REACH = 4.0  # the squared distance between embeddings at which two cells are as likely to be one thing as two
SHARPNESS = 2.0  # so that the many cells of a coat, each a little like the shirt, do not outvote the shirt
NOISE = 4.0  # the largest deviation of the blotches in training, in logits


class AffinityPooling(nn.Module):
    """It starts as the identity. The embedding shares no layer with the segmenter, so that they err apart."""

    def __init__(self, channels: int, classes: int, garments: slice) -> None:
        """It reads `channels` features, and corrects the first `classes` logits, among which are the `garments`."""
        super().__init__()
        self.channels, self.classes, self.garments = channels, classes, garments
        self.patches = nn.Sequential(
            nn.Dropout2d(0.2),
            nn.Conv2d(channels, WIDTH, 1),
            Residual(WIDTH),
            nn.Conv2d(WIDTH, 4 * EMBEDDING, 1),
            nn.PixelShuffle(2),
        )
        self.colours = nn.Sequential(nn.Conv2d(3, EMBEDDING, 4, 2, 1), nn.SiLU(), nn.Conv2d(EMBEDDING, EMBEDDING, 1))
        self.embed = nn.Sequential(Residual(EMBEDDING), nn.Conv2d(EMBEDDING, EMBEDDING, 1))
        self.gates = nn.Sequential(
            nn.Conv2d(2 * classes + 1, 32, 3, padding=1), nn.SiLU(), zeroed(nn.Conv2d(32, 2 + classes, 1))
        )

    def forward(self, logits: Tensor, features: Tensor, pixels: Tensor) -> tuple[Tensor, Tensor]:
        """The segmenter's logits, corrected, and the embedding, at twice the patches' resolution."""
        patches = self.patches(features[:, : self.channels] / 2)
        rows, columns = patches.shape[2:]
        colours = self.colours(3 * F.adaptive_avg_pool2d(pixels, (2 * rows, 2 * columns)))
        embedding = self.embed(patches + colours).float()

        ends = [self.garments.start, self.garments.stop, self.classes]
        before, garments, after, rest = logits.contiguous().tensor_split(ends, 1)
        which = garments.log_softmax(1)
        cloth = garments[:, :1] - which[:, :1]
        if self.training:
            which = (which + _blotches(which)).log_softmax(1)
        own = F.avg_pool2d(torch.cat([before, cloth + which, after], 1), logits.shape[2] // rows).softmax(1)
        votes, voters = pooled(own, embedding)
        gates = self.gates(torch.cat([2 * own, 2 * votes, voters.log1p() / 4], 1)).float().contiguous()
        keep, trust, shift = gates.tensor_split([1, 2], 1)
        vote = trust * (votes[:, self.garments] + 1e-3 * votes[:, self.garments].sum(1, keepdim=True) + 1e-8).log()
        which = (scaled(keep.exp(), logits.shape[2:]) * which + scaled(vote, logits.shape[2:])).log_softmax(1)
        corrected = torch.cat([before, cloth + which, after], 1) + scaled(shift, logits.shape[2:])
        return torch.cat([corrected, rest], 1), embedding


def affinity(queries: Tensor, keys: Tensor, sharpness: float = 1.0) -> Tensor:
    """(B, D, N) and (B, D, M) embeddings give (B, N, M) logits that two cells show one thing."""
    queries = F.pad(torch.cat([queries, queries.square().sum(1, keepdim=True)], 1), (0, 0, 0, 1), value=1.0)
    keys = torch.cat([2 * keys, -torch.ones_like(keys[:, :1]), REACH - keys.square().sum(1, keepdim=True)], 1)
    with torch.autocast(queries.device.type, enabled=False):  # a distance is a small difference of large numbers
        return queries.mT @ (sharpness * keys)


def pooled(probs: Tensor, embedding: Tensor) -> tuple[Tensor, Tensor]:
    """Each cell's mean of (B, C, h, w) over the cells like it, and how many those are. One cell in nine votes."""
    keys, values = (x[..., 1::3, 1::3].flatten(2) for x in (embedding, probs))
    with torch.autocast(probs.device.type, enabled=False):
        sums = values @ affinity(keys, embedding.flatten(2), SHARPNESS).sigmoid_()
    sums = sums.unflatten(2, probs.shape[2:]) + 0.01 * probs  # a cell that is like no other keeps its own
    voters = sums.sum(1, keepdim=True)
    return sums / voters, voters


def _blotches(logits: Tensor) -> Tensor:
    """Smooth noise. On its training photos the segmenter makes too few mistakes for the pooling to learn from."""
    count, classes, rows, columns = logits.shape
    noise = torch.randn(count, classes, rows // 32 + 1, columns // 32 + 1, device=logits.device)
    return scaled(noise * NOISE * torch.rand_like(noise[:, :1, :1, :1]), (rows, columns))
