"""The Gradio app, built from a TryOn that it is given."""

from tryon.ui.server import running, serve

__all__ = ["running", "serve"]
