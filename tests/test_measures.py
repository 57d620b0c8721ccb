from dataclasses import replace

import numpy as np
import torch

from tryon.evaluation import close_ups, measures
from tryon.perception.heads import Label


def test_ghost_and_spill_count_their_own_regions():
    labels = np.zeros((512, 384), int)
    labels[100:300, 100:300], labels[300:400, 100:300] = Label.UPPER, Label.SKIN
    before = measures.Seen(np.zeros((512, 384, 3), np.uint8), labels, 100, torch.ones(4, 8, 6), torch.ones(4), 400)
    after = replace(before, pixels=before.pixels.copy())

    def ghost_and_spill(counted=True):
        pictures = before.pixels, after.pixels
        return measures.ghost(*pictures, before.top, counted), measures.spill(*pictures, before.figure, before.head)

    assert (ghost_and_spill(), before.bareness) == ((1, 0), 1 / 3)
    assert ghost_and_spill(np.arange(384) < 200) == (0.5, 0)
    after.pixels[90:200, 90:310] = 50
    assert ghost_and_spill() == (0.5, 0)
    after.pixels[:] = 50
    assert (ghost_and_spill(), measures.colour_gap(before, after)) == ((0, 1), 50)


def test_realism_is_near_zero_only_for_a_like_set():
    real, like = torch.randn(2, 200, 64, generator=torch.Generator().manual_seed(0))
    assert abs(measures.realism(real, like)) < 0.02 < 0.5 < measures.realism(real, like + 0.5)


def test_close_ups_are_told_apart_only_if_they_differ():
    real, made = torch.randn(2, 60, 4, 16, generator=torch.Generator().manual_seed(0))
    assert 0.4 < close_ups.told_apart(real, made) < 0.6
    assert close_ups.told_apart(real, made + 1) > 0.95
