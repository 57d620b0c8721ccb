"""The Hugging Face Space's entry."""

from tryon import TryOn
from tryon.ui import build_app, launch

if __name__ == "__main__":
    launch(build_app(TryOn.load()))
