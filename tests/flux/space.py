"""Runs app.py under the real `spaces` package, with a stand-in for ZeroGPU's scheduler and no GPU.

With a base and an adapter as arguments, the model is that FLUX on the CPU. Each event is printed as a line.
"""

import os
import runpy
import sys
from dataclasses import replace
from functools import partial
from pathlib import Path
from types import SimpleNamespace

from zero_gpu import client, zero

from tryon import TryOn, TryOnError
from tryon.backbones.flux.model import Flux
from tryon.backbones.large import machine

QUOTA = 30  # seconds
say = partial(print, flush=True)


def schedule(*, duration, **_):
    say("reserved", duration.seconds)
    if duration.seconds > QUOTA:
        raise zero.ZeroGPUQuotaExceeded("You have exceeded your ZeroGPU quota. Try again in 1:02:03")
    return SimpleNamespace(allowToken="", nvidiaIndex=0, nvidiaUUID="", idle=False)


def no_secret(*_):
    raise TryOnError("There is no token.")


client.schedule = schedule
client.startup_report = lambda: say("registered")
client.allow = lambda _: say("forked", os.getpid() != MAIN)
client.release = zero.torch.init = zero.torch.move = lambda *_, **__: None
MAIN, Flux.card = os.getpid(), replace(Flux.card, preview_seconds=0)
if sys.argv[1:]:
    TryOn.load = partial(TryOn.load, "flux", device="cpu", base=sys.argv[1], adapter=sys.argv[2], safety_filter=False)
else:
    machine.check_machine = no_secret
runpy.run_path(Path(__file__).parents[2] / "app.py", run_name="__main__")
