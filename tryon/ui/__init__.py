"""The Gradio app, built from a TryOn that it is given."""

from tryon.ui.page import build_app, launch

__all__ = ["build_app", "launch"]
