"""Taking a photo from the page. Any file is accepted and then judged by what it holds, never by its name."""

from collections.abc import AsyncIterator
from contextlib import ExitStack
from pathlib import Path
from threading import Semaphore

from fastapi.concurrency import run_in_threadpool
from starlette.requests import Request

from tryon.errors import TryOnError
from tryon.io.photos import read_pixels
from tryon.settings import MAX_BYTES, MAX_GARMENTS
from tryon.ui.api_files import drain
from tryon.ui.pictures import for_screen
from tryon.ui.records import Photo, file_name
from tryon.ui.storage import Storage, save_picture
from tryon.ui.visits import SEVERAL, Visit, VisitEnded

DECODING = Semaphore(2)  # a large photo takes some hundreds of MB


async def receive(
    request: Request, storage: Storage, visit: Visit, slot: str, number: int, name: str, size: int
) -> None:
    """Afterwards the slot holds the photo or the reason why not, unless a later choice has filled it."""
    visit.choose(slot, number)
    with ExitStack() as stack:
        try:
            _check(visit, slot, name, size)
            await run_in_threadpool(stack.enter_context, storage.room_for(size))
        except TryOnError as error:
            await drain(request)
            visit.choose(slot, number, problem=str(error))
            return
        try:
            folder = await run_in_threadpool(stack.enter_context, visit.draft())
            path = await _written(request.stream(), size, folder / file_name(name), visit)
            photo = await run_in_threadpool(_with_view, path, name, "garment" if SEVERAL in slot else slot, visit)
            visit.choose(slot, number, photo)
        except TryOnError as error:
            visit.choose(slot, number, problem=f"{error} Choose another file.")
        except OSError as error:
            visit.choose(slot, number, problem=f"The server could not store {name!r} ({error.strerror}): try again.")


def _check(visit: Visit, slot: str, name: str, size: int) -> None:
    if size > MAX_BYTES:
        raise TryOnError(f"{name!r} is over the limit of {MAX_BYTES // 2**20} MB: choose a smaller file.")
    if slot.startswith(SEVERAL) and len(visit.several()) >= MAX_GARMENTS:
        raise TryOnError(
            f"{name!r} was left out, since {MAX_GARMENTS} garments are the most: remove one, and add it again."
        )


async def _written(chunks: AsyncIterator[bytes], size: int, path: Path, visit: Visit) -> Path:
    with path.open("wb") as file:
        async for chunk in chunks:
            if visit.ended:
                raise VisitEnded
            if file.tell() + len(chunk) > size:
                raise TryOnError("The file changed while it was being sent.")
            file.write(chunk)
    return path


def _with_view(path: Path, name: str, role: str, visit: Visit) -> Photo:
    with DECODING:
        view = for_screen(read_pixels(path, role))
    with visit.writing():
        return Photo(name, path, save_picture(view, path.with_name(f"{path.name}.jpg")))
