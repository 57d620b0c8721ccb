"""What the page's script asks of the server. Each answer is the visit's state; for one that has ended it is 410."""

from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Annotated, Any
from urllib.parse import quote

from fastapi import APIRouter, Query, Request, Response
from fastapi import Path as InPath
from starlette.requests import ClientDisconnect

from tryon.errors import TryOnError
from tryon.settings import MAX_BYTES
from tryon.ui import uploads
from tryon.ui.catalogue import Catalogue, Role
from tryon.ui.controls import name_of
from tryon.ui.records import COMPARE, TRY_ON, Comparison, Photo
from tryon.ui.storage import GRACE
from tryon.ui.visits import RUN, SEVERAL, Visit, Visits

Slot = Annotated[str, InPath(pattern=rf"^(person|garment|real|{SEVERAL}\d{{1,16}})$")]
State = dict[str, Any]
DELETED = "Your photos and results have been deleted from the server."
RESTARTED = "The server has restarted, which deleted your photos and results. Add the photos again."
EXPIRED = (
    "Your photos and results were deleted, since this page was unused for {minutes:g} min "
    "or offline for {grace:g} min. Add the photos again."
)


def visit_routes(visits: Visits, examples: dict[Role, Catalogue], after_deleting: Callable[[], None]) -> APIRouter:
    router, storage = APIRouter(prefix="/visits"), visits.storage

    @router.post("")
    def begin(lost: str = "", deleted: bool = False) -> State:
        """`lost` is the key of a visit that ended while it held photos."""
        key, expired = visits.new(), EXPIRED.format(minutes=storage.keep / 60, grace=GRACE / 60)
        if deleted:
            visits.get(key).notices["delete"] = DELETED
        elif lost:
            visits.get(key).notices["photos"] = expired if lost.startswith(visits.start) else RESTARTED
        return _state(visits.get(key)) | {"key": key}

    @router.post("/{key}/poll")
    def poll(key: str) -> State:
        return _state(visits.get(key, use=False))

    @router.post("/{key}/leave")
    def leave(key: str) -> None:
        visits.get(key, use=False).left = storage.clock()

    @router.post("/{key}/delete")
    def delete(key: str) -> None:
        visits.get(key).end()
        after_deleting()

    @router.post("/{key}/stop")
    def stop(key: str, number: int) -> State:
        with (visit := visits.get(key)).changing():
            if visit.is_latest(RUN, number):
                visit.stop("Stopped before the end. Start it again when you are ready.")
        return _state(visit)

    @router.post("/{key}/upload/{slot}")
    async def upload(
        request: Request, key: str, slot: Slot, number: int, name: str, size: Annotated[int, Query(ge=0)]
    ) -> State:
        with suppress(ClientDisconnect):
            await uploads.receive(request, storage, visits.get(key), slot, number, name[-200:], size)
        return _state(visits.get(key))

    @router.post("/{key}/example/{role}")
    def example(key: str, role: Role, number: int, name: str) -> State:
        visit = visits.get(key)
        try:
            visit.choose(role, number, examples[role].photo(name))
        except TryOnError as error:
            visit.choose(role, number, problem=str(error))
        return _state(visit)

    @router.post("/{key}/remove/{slot}")
    def remove(key: str, slot: Slot, number: int) -> State:
        (visit := visits.get(key)).choose(slot, number)
        return _state(visit)

    @router.post("/{key}/show")
    def show(key: str, outfit: str) -> State:
        with (visit := visits.get(key)).changing():
            for found in (found for found in visit.outfits if found.folder.name == outfit):
                visit.shown[TRY_ON] = found
                visit.unfinished.discard(TRY_ON)
        return _state(visit)

    @router.post("/{key}/keep")
    def keep(key: str, number: int) -> State:
        (visit := visits.get(key)).keep(number)
        return _state(visit)

    @router.post("/{key}/take-off")
    def take_off(key: str, worn: str) -> State:
        (visit := visits.get(key)).take_off(worn)
        visit.tidy()
        return _state(visit)

    @router.post("/{key}/swap")
    def swap(key: str, worn: str, number: int) -> State:
        (visit := visits.get(key)).swap(worn, number)
        visit.tidy()
        return _state(visit)

    return router


def gone(request: Request, error: Exception) -> Response:
    return Response(status_code=410)


def _state(visit: Visit) -> State:
    with visit.lock:
        ahead = visit.tasks.ahead_of(visit.run.task) if visit.run else 0
        outfits = [
            {
                "id": outfit.folder.name,
                "garments": [_named(worn.photo) for worn in outfit.inputs.outfit],
                "url": _url(outfit.picture.view),
                "shown": outfit is visit.shown.get(TRY_ON),
            }
            for outfit in visit.outfits
        ]
        return {
            "version": visit.version,
            "holds": visit.holds_photos() or "photos" in visit.notices,
            "status": visit.run and (f"Waiting for the model, with {ahead} ahead…" if ahead else visit.run.status),
            "photos": {slot: _named(photo) for slot, photo in visit.photos.items()},
            "notices": visit.problems(),
            "refused": visit.refused and {"place": visit.refused, "run": visit.runs},
            "outfits": outfits,
            "worn": [_named(worn.photo) | {"id": worn.id, "kind": name_of(worn.kind)} for worn in visit.worn],
            "zoom": _zoom(visit),
            "most_bytes": MAX_BYTES,
        }


def _zoom(visit: Visit) -> State | None:
    if not isinstance(shown := visit.shown.get(COMPARE), Comparison):
        return None
    pair = shown.raw if visit.choices.get("raw") else shown.pasted
    return {"urls": list(map(_url, pair.pictures)), "focus": pair.focus}


def _named(photo: Photo) -> State:
    return {"name": photo.name, "url": _url(photo.view)}


def _url(path: Path) -> str:
    return f"gradio_api/file={quote(path.as_posix())}"
