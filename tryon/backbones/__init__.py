"""The generative models. To add one, give it a folder with a card, and list the card here."""

from tryon.backbones import flux, klein, lite

# `auto` takes the first that this machine has at hand.
BACKBONES = {card.name: card for card in (flux.CARD, klein.CARD, lite.CARD)}
BUILT_IN = lite.CARD
MODELS = ("auto", *BACKBONES)
