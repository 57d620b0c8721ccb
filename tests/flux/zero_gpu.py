"""Imports `spaces`, which reads a few names that a CPU build of torch lacks."""

import torch

torch.version.cuda, real_version = "13.0", torch.version.cuda
vars(torch._C).setdefault("_cuda_init", None)
torch.cuda._is_in_bad_fork = bool  # false, and it can be pickled
from spaces import zero  # noqa: E402
from spaces.zero import client  # noqa: E402

torch.version.cuda = real_version
__all__ = ["client", "zero"]
