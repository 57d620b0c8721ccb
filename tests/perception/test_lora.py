"""The LoRA on DINOv2, under the heads."""

import torch
from torch.nn import functional as F

from tryon.evaluation.measures import Seen
from tryon.imaging import Box, size_of
from tryon.io.photos import read_pixels
from tryon.perception import PERSON_SIZE
from tryon.perception.encoder import WIDTH, Encoder


def test_the_measures_read_stock_dinov2(model, person):
    photo, stock = read_pixels(person), Encoder.load(model.perception.device, model.perception.dtype)
    features, _ = stock(Box(0, 0, *size_of(photo)).cut(photo, PERSON_SIZE))
    assert torch.equal(Seen.of(photo, model.perception).patches, features[:WIDTH])


def test_the_flow_reads_nearly_what_it_was_trained_on(model, person):
    subject = model.perception.subject(read_pixels(person))
    stock, _ = model.perception.encoder(subject.pixels)
    assert 0.95 < F.cosine_similarity(subject.features, stock[:WIDTH], 0).mean() < 0.9999
