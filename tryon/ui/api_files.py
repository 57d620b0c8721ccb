"""The API's uploads and results. Gradio takes an upload before any call names it, and gives equal ones one path."""

import secrets
from collections import defaultdict
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from threading import RLock

from PIL import Image
from starlette.requests import ClientDisconnect, Request
from starlette.responses import PlainTextResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from tryon.errors import TryOnError
from tryon.settings import MAX_BYTES
from tryon.ui.storage import EXAMPLES, GRACE, MAX_RESULTS, VISITS, Storage, save_picture
from tryon.ui.tasks import MAX_WAITING

# For each client; past that, its oldest goes. There is room for the uploads of a full queue.
MOST = {"upload": 2 * (MAX_WAITING + 1), "result": MAX_RESULTS, "preview": 32}


@dataclass
class Claim:
    kind: str
    until: float


class ApiFiles:
    def __init__(self, storage: Storage) -> None:
        self.storage, self.lock = storage, RLock()
        self.claims: dict[str, dict[Path, Claim]] = defaultdict(dict)  # by client, from the oldest
        self.written: dict[Path, int] = {}  # when each was written, as of its last claim
        storage.sweeps.append(self.sweep)

    def put(self, client: str, picture: Image.Image, name: str, kind: str) -> str:
        """The path of a new file, which nobody can guess."""
        path = self.storage.folder / secrets.token_hex(16) / name
        path.parent.mkdir()
        self.claim(client, save_picture(picture, path), kind)
        return str(path)

    def claim(self, client: str, path: Path, kind: str = "upload") -> None:
        """Count a file as the client's, and as just used."""
        path = path.resolve()
        with self.lock, suppress(FileNotFoundError):
            if path.parent.parent != self.storage.folder or path.parent.name in (EXAMPLES, VISITS):
                return
            self.written[path], claims = path.stat().st_mtime_ns, self.claims[client]
            claims.pop(path, None)
            claims[path] = Claim(kind, self.storage.clock() + self.storage.keep)
            for old in [file for file, claim in claims.items() if claim.kind == kind][: -MOST[kind]]:
                del claims[old]
                self._delete_if_free(old)

    def leave(self, client: str) -> None:
        with self.lock:
            for claim in self.claims[client].values():
                claim.until = min(claim.until, self.storage.clock() + GRACE)

    def sweep(self) -> None:
        with self.lock:
            for client, claims in list(self.claims.items()):
                self.claims[client] = {file: c for file, c in claims.items() if c.until > self.storage.clock()}
                if not self.claims[client]:
                    del self.claims[client]
            for entry in self.storage.folder.iterdir():
                if entry.name not in (EXAMPLES, VISITS):
                    for path in entry.glob("*") if entry.is_dir() else [entry]:  # the latter is a part of an upload
                        self._delete_if_free(path)

    def _delete_if_free(self, path: Path) -> None:
        """A file that nobody has claimed since it was sent has a short time in which its call may come."""
        if any(path in claims for claims in self.claims.values()):
            return
        with suppress(OSError):  # it may be gone, or its folder may hold the same upload under another name
            written = path.stat().st_mtime_ns
            if written == self.written.get(path) or self.storage.clock() - written / 1e9 > GRACE:
                path.unlink()
                self.written.pop(path, None)
                if path.parent != self.storage.folder:
                    path.parent.rmdir()


class UploadLimit:
    """Middleware that holds Gradio's upload route to the storage's limit."""

    def __init__(self, app: ASGIApp, storage: Storage) -> None:
        self.app, self.storage = app, storage

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http" or not scope["path"].endswith("/gradio_api/upload"):
            return await self.app(scope, receive, send)
        request = Request(scope, receive)
        left = size = int(request.headers.get("content-length", MAX_BYTES))

        async def counted() -> Message:
            nonlocal left
            message = await receive()
            if (left := left - len(message.get("body", b""))) < 0:
                raise TryOnError(f"An upload that does not give its length may be {MAX_BYTES // 2**20} MB.")
            return message

        with suppress(ClientDisconnect):
            try:
                with self.storage.room_for(size):
                    await self.app(scope, counted, send)
            except TryOnError as error:
                if left >= 0:
                    await drain(request)
                await PlainTextResponse(str(error), 507 if left >= 0 else 413)(scope, receive, send)


async def drain(request: Request) -> None:
    """A sender that is answered before it has finished sees a broken connection, and not the answer."""
    async for _ in request.stream():
        pass
