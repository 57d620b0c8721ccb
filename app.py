"""The Hugging Face Space's entry."""

import os
from importlib import import_module

# ZeroGPU provides `spaces`, which must be imported before anything starts CUDA.
GPU = import_module("spaces").GPU if os.getenv("SPACES_ZERO_GPU") else None

if __name__ == "__main__":
    from tryon import TryOn
    from tryon.ui import serve

    serve(TryOn.load(), gpu=GPU)
