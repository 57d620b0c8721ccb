"""The people and garments that the page offers."""

import logging
from pathlib import Path

import gradio as gr

from tryon.errors import TryOnError
from tryon.io.photos import EXAMPLES, browsers_show, checked, open_photo, photos_in, save_png
from tryon.ui import storage
from tryon.ui.records import Photo

log = logging.getLogger(__name__)


def examples_in(folder: Path | None, store: storage.Storage) -> dict[str, list[Photo]]:
    """By role. A `folder` holds people/ and garments/, or just garments; what it lacks is built in."""
    examples = {}
    for role, name in (("person", "people"), ("garment", "garments")):
        own = photos_in(folder / name) if folder else []
        own = own or (photos_in(folder) if folder and role == "garment" else [])
        copies = store.folder / storage.EXAMPLES / role
        shown = [(path.name, _shown(path, role, copies)) for path in own or photos_in(EXAMPLES / name)]
        examples[role] = [Photo(label, path, path) for label, path in shown if path]
        gr.set_static_paths([photo.path for photo in examples[role]])
    return examples


def _shown(path: Path, role: str, copies: Path) -> Path | None:
    """The file itself, unless browsers cannot show it or it carries metadata, which may tell where it was taken."""
    try:
        with checked(path, role) as picture:
            if browsers_show(picture) and not picture.getexif() and not {"xmp", "photoshop"} & picture.info.keys():
                return path.resolve()
        copy = copies / f"{path.name}.png"
        copies.mkdir(parents=True, exist_ok=True)
        save_png(open_photo(path, role), copy)
    except TryOnError as error:
        log.warning("Left out of the examples: %s", error)
        return None
    return copy
