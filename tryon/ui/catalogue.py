"""The people and garments that the page offers. A folder is read when first asked for, and no file of it is served."""

import io
import re
import zlib
from collections import Counter
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property, lru_cache
from pathlib import Path
from threading import Semaphore
from typing import Annotated, Any, Literal
from urllib.parse import quote

from fastapi import APIRouter, Query, Response
from PIL import Image

from tryon.errors import TryOnError
from tryon.imaging import thumbnail
from tryon.io.photos import EXAMPLES, checked, files_under, is_picture, read_pixels
from tryon.io.storage import replacing
from tryon.ui import storage
from tryon.ui.pictures import VIEW_SIDE
from tryon.ui.records import Photo, file_name

Role = Literal["person", "garment"]
THUMBNAIL, PAGE = 240, 24  # pixels, and entries
DECODING = Semaphore(2)  # apart from the uploads', which browsing must not hold up
KINDS = {
    "Tops": "top|tee|shirt|tshirt|blouse|sweater|sweatshirt|jumper|hoodie|polo|tank|longsleeve|undershirt|upper",
    "Bottoms": "bottom|jeans|trousers|pants|shorts|skirt|leggings|chinos|lower",
    "Dresses": "dress|gown|jumpsuit",
    "Coats and jackets": "coat|jacket|blazer|parka|cardigan|outer|outerwear|outwear",
}


@dataclass(frozen=True)
class Entry:
    id: str  # its path within the catalogue
    name: str
    kind: str
    path: Path

    @classmethod
    def of(cls, path: Path, folder: Path) -> "Entry":
        within = Path(path.relative_to(folder).as_posix().encode(errors="replace").decode())
        return cls(within.as_posix(), " ".join(re.split(r"[\s_-]+", within.stem)).strip(), kind_of(within), path)

    def has(self, words: list[str]) -> bool:
        return all(word in f"{self.id} {self.name} {self.kind}".casefold() for word in words)


def kind_of(path: Path) -> str:
    """By the last word for a garment in its nearest folder's name, or else in its own; or else its first folder."""
    for part in (*reversed(path.parent.parts), path.stem):
        for word in reversed(re.findall(r"[^\W\d_]+", part.lower())):
            if kind := next((kind for kind, words in KINDS.items() if re.fullmatch(f"({words})(e?s)?", word)), None):
                return kind
    return path.parts[0] if path.parent.parts else "Other"


class Catalogue:
    def __init__(self, role: Role, folder: Path | None, store: storage.Storage) -> None:
        """A `folder` holds people/ and garments/, or just garments; what it lacks is built in."""
        self.role, self.folder, self.copies = role, folder, store.folder / storage.EXAMPLES / role
        self.thumbnail = lru_cache(4096)(lambda name: self._jpeg(self.entry(name), THUMBNAIL, 80))

    @cached_property
    def entries(self) -> dict[str, Entry]:
        name = "people" if self.role == "person" else "garments"
        own = [self.folder / name, *[self.folder] * (self.role == "garment")] if self.folder else []
        for folder in (*own, EXAMPLES / name):
            paths = [path for path in files_under(folder) if folder / "people" not in path.parents and is_picture(path)]
            if paths:
                break
        return {entry.id: entry for entry in (Entry.of(path, folder) for path in paths)}

    def entry(self, name: str) -> Entry:
        """A link may leave out the suffix."""
        like = (entry for entry in self.entries.values() if entry.id.rpartition(".")[0] == name)
        if found := self.entries.get(name) or next(like, None):
            return found
        raise TryOnError(f"The catalogue has no {self.role} {name[:200]!r}: choose another.")

    def photo(self, name: str) -> Photo:
        """Its view is a copy without metadata, which may tell where it was taken."""
        entry = self.entry(name)
        view = self.copies / f"{zlib.crc32(entry.id.encode()):08x}" / f"{file_name(Path(entry.id).stem)}.jpg"
        if not view.exists():
            with replacing(view) as partial:
                partial.write_bytes(self._jpeg(entry, VIEW_SIDE, 90))
        return Photo(Path(entry.id).name, entry.path, view)

    def page(self, search: str, kind: str, first: int) -> dict[str, Any]:
        words = search.casefold().split()
        found = [entry for entry in self.entries.values() if entry.has(words) and kind in ("", entry.kind)]
        listed = [
            {"id": entry.id, "name": entry.name, "kind": entry.kind, "url": f"catalogue/{self.role}/{quote(entry.id)}"}
            for entry in found[first : first + PAGE]
        ]
        kinds = sorted(Counter(entry.kind for entry in self.entries.values()).items())
        return {"entries": listed, "total": len(found), "kinds": kinds}

    def _jpeg(self, entry: Entry, side: int, quality: int) -> bytes:
        with DECODING, checked(entry.path, self.role) as picture:
            picture.draft(None, (side, side))  # a JPEG then decodes only as finely as that needs
            pixels = read_pixels(picture if picture.format in ("JPEG", "MPO") else entry.path, self.role)
        Image.fromarray(thumbnail(pixels, side)).save(jpeg := io.BytesIO(), "JPEG", quality=quality)
        return jpeg.getvalue()


def catalogue_routes(catalogues: dict[Role, Catalogue]) -> APIRouter:
    router = APIRouter(prefix="/catalogue")

    @router.post("/{role}")
    def page(
        role: Role,
        search: Annotated[str, Query(max_length=200)] = "",
        kind: str = "",
        first: Annotated[int, Query(ge=0)] = 0,
    ) -> dict[str, Any]:
        return catalogues[role].page(search, kind, first)

    @router.get("/{role}/{name:path}")
    def picture(role: Role, name: str) -> Response:
        with suppress(TryOnError):
            return Response(catalogues[role].thumbnail(name), 200, {"Cache-Control": "max-age=600"}, "image/jpeg")
        return Response(status_code=404)

    return router
