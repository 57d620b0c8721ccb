"""Each feature through each interface. An interface's method does one feature once, on files that it has not seen."""

import re
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from gradio_client import Client, handle_file

from tryon.datasets import catalogues, redressing, triplets
from tryon.errors import TryOnError
from tryon.evaluation import report
from tryon.evaluation.ablations import Ablations
from tryon.pipeline import TryOn
from tryon.settings import MAX_STEPS, MIN_STEPS, Settings

COMMAND = [sys.executable, "-u", "-m", "tryon"]
Stages = dict[str, float]
FIRST_PREVIEW = "first preview"


@dataclass(frozen=True)
class Inputs:
    person: Path
    garments: list[Path]
    bottom: Path
    catalogue: Path
    triplets: Path
    out: Path


class Python:
    def __init__(self, model: TryOn) -> None:
        self.model = model

    def try_on(self, given: Inputs) -> Stages:
        return self.model(given.person, given.garments[0]).timings

    def previews(self, given: Inputs) -> Stages:
        start = time.perf_counter()
        times = [time.perf_counter() for _ in self.model.stream(self.model.prepare(given.person, given.garments[0]))]
        return {FIRST_PREVIEW: times[0] - start}

    def thirty_steps(self, given: Inputs) -> Stages:
        return self.model(given.person, given.garments[0], steps=MAX_STEPS, oano=False).timings

    def compare(self, given: Inputs) -> None:
        prepared = self.model.prepare(given.person, given.garments[0])
        for oano in (False, True):
            self.model.generate(prepared, oano=oano, seed=0)

    def garments(self, given: Inputs) -> None:
        person = self.model.look(given.person)
        for garment in given.garments:
            self.model(person, garment)

    def bottom(self, given: Inputs) -> Stages:
        return self.model(given.person, given.bottom).timings

    def outfit(self, given: Inputs) -> Stages:
        return self.model(given.person, [given.garments[0], given.bottom]).timings

    def triplets(self, given: Inputs) -> None:
        redressing.build(self.model, catalogues.outfits_in([given.catalogue]), given.out, Settings())

    def evaluation(self, given: Inputs) -> None:
        ablations = Ablations(self.model, [MIN_STEPS], {})
        report.write(ablations.of_triplets(triplets.read(given.triplets, "test")), ablations, given.out)


class Command:
    def try_on(self, given: Inputs) -> None:
        _run("run", given.person, given.garments[0], "-o", given.out)

    def garments(self, given: Inputs) -> None:
        _run("run", given.person, *given.garments, "-o", given.out)

    def outfit(self, given: Inputs) -> None:
        _run("run", given.person, given.garments[0], given.bottom, "--outfit", "-o", given.out)

    def triplets(self, given: Inputs) -> None:
        _run("data", "triplets", given.catalogue, "-o", given.out)

    def evaluation(self, given: Inputs) -> None:
        _run("eval", given.triplets, "-o", given.out, "--steps", MIN_STEPS)


class App:
    """Times include sending the photos and fetching the PNG."""

    def __init__(self, client: Client, pid: int) -> None:
        self.client, self.pid = client, pid

    def try_on(self, given: Inputs) -> Stages:
        start, job = time.perf_counter(), self._send(given.person, given.garments[0], "/tryon")
        while not job.outputs() and not job.done():
            time.sleep(0.005)
        first = time.perf_counter() - start
        job.result()
        return {FIRST_PREVIEW: first}

    def compare(self, given: Inputs) -> None:
        self._send(given.person, given.garments[0], "/compare").result()

    def garments(self, given: Inputs) -> None:
        for garment in given.garments:
            self._send(given.person, garment, "/tryon").result()

    def outfit(self, given: Inputs) -> None:
        garments = [handle_file(given.garments[0]), handle_file(given.bottom)]
        self.client.predict(handle_file(given.person), garments, api_name="/tryon")

    def _send(self, person: Path, garment: Path, endpoint: str) -> Any:
        return self.client.submit(handle_file(person), handle_file(garment), api_name=endpoint)


@contextmanager
def served(downloads: Path) -> Iterator[App]:
    with subprocess.Popen([*COMMAND, "serve", "--model", "lite"], stdout=subprocess.PIPE, text=True) as process:
        try:
            found = (re.search(r"http://127\.0\.0\.1:\d+", line) for line in process.stdout or [])
            if not (address := next(filter(None, found), None)):
                raise TryOnError("The app did not start.")
            client = Client(address[0], verbose=False, analytics_enabled=False, download_files=downloads)
            yield App(client, process.pid)
            client.close()
        finally:
            process.terminate()


def _run(*words: object) -> None:
    done = subprocess.run([*COMMAND, *map(str, words), "--model", "lite"], capture_output=True, text=True)
    if done.returncode:
        raise TryOnError(f"tryon {words[0]} failed: {done.stderr.strip()[-300:]}")
