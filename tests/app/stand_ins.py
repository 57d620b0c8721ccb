"""A model that costs nothing, a clock that the test sets, and a network that it can cut."""

import socket
import time
from contextlib import suppress
from threading import Event, Thread
from types import SimpleNamespace
from urllib.parse import urlsplit

import torch

from tryon import TryOn
from tryon.backbones import BACKBONES
from tryon.imaging import Box, size_of
from tryon.perception.heads import KINDS
from tryon.request import Frame

PATIENCE = 120  # seconds, after which a wait counts as a hang


def until(condition):
    deadline = time.monotonic() + PATIENCE
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.03)


class Gate:
    """Whoever passes waits while it is shut."""

    def __init__(self):
        self.opened, self.waiting = Event(), False
        self.open()

    def shut(self):
        self.opened.clear()

    def open(self):
        self.opened.set()

    def enter(self):
        self.waiting = not self.opened.is_set()
        assert self.opened.wait(PATIENCE)
        self.waiting = False


class Painter:
    """A backbone that paints the lower half in the garment's colour. Its `gate` stands after the first preview."""

    weights, placement = "none", "on the CPU"

    def __init__(self, card):
        self.card = card
        self.gate, self.pictures = Gate(), 0

    def encode(self, *outfit):
        return outfit

    def noise_shape(self, outfit):
        return 1, 4, 16, 16

    def start(self, outfit, noise, steps, draft):
        return noise if draft is None else noise / 2, torch.linspace(1, 0, steps + 1)

    def velocity(self, outfit, latents, sigma):
        if sigma < 1:
            self.gate.enter()
        return latents

    def decode(self, outfit, latents):
        """Each further garment covers half as many of those rows."""
        self.pictures += 1
        pixels = outfit[0].person.pixels.copy()
        for n, request in enumerate(outfit):
            pixels[len(pixels) // 2 :][: len(pixels) // 2 ** (n + 1) + 1] = request.garment[0, 0]
        return Frame(pixels, Box(0, 0, *size_of(pixels)))

    def preview(self, outfit, latents):
        return Frame(outfit[0].person.pixels, Box(0, 0, *size_of(outfit[0].person.pixels)))


def quick_model(name="lite"):
    """A garment that is mostly blue is a bottom, and any other is a top."""

    def cutout(pixels, category):
        category = "lower" if pixels[0, 0].argmax() == 2 else "upper"
        return SimpleNamespace(kind=KINDS[category][0], category=category, outer_logit=-99)

    perception = SimpleNamespace(device=torch.device("cpu"), subject=lambda _: None, cutout=cutout, weights="none")
    return TryOn(Painter(BACKBONES[name]), perception)


class Clock:
    """It stands still unless it is set."""

    def __init__(self):
        self.now = time.time()

    def __call__(self):
        return self.now


class Proxy:
    """On the loopback interface, in front of the test's own server."""

    def __init__(self, address):
        self.target, self.sockets, self.up = address, [], True
        self.allowance = None  # bytes that one connection may send to the server, after which it stalls
        self.listener = socket.create_server(("127.0.0.1", 0))
        self.address = f"http://127.0.0.1:{self.listener.getsockname()[1]}/"
        Thread(target=self._accept, daemon=True).start()

    def drop(self):
        self.up = False
        while self.sockets:
            _hang_up(self.sockets.pop())

    def restore(self):
        self.up, self.allowance = True, None

    def close(self):
        self.drop()
        _hang_up(self.listener)

    def _accept(self):
        with suppress(OSError):
            while True:
                near, _ = self.listener.accept()
                try:
                    far = socket.create_connection(("127.0.0.1", urlsplit(self.target).port))
                except OSError:
                    near.close()
                    continue
                self.sockets += [near, far]
                if not self.up:
                    self.drop()
                for ends in ((near, far, True), (far, near, False)):
                    Thread(target=self._carry, args=ends, daemon=True).start()

    def _carry(self, source, sink, limited):
        sent = 0
        with suppress(OSError):
            while data := source.recv(2**16):
                sent += len(data)
                if not (limited and self.allowance and sent > self.allowance):
                    sink.sendall(data)
        _hang_up(sink)


def _hang_up(connection):
    with suppress(OSError):
        connection.shutdown(socket.SHUT_RDWR)
    connection.close()
