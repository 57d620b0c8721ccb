"""Serving the app, with private defaults."""

import ctypes
import signal
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any, get_args

import gradio as gr
from starlette.middleware import Middleware

from tryon.pipeline import TryOn
from tryon.settings import KEEP_MINUTES, MAX_BYTES
from tryon.ui.api import Api
from tryon.ui.api_files import ApiFiles, UploadLimit
from tryon.ui.catalogue import Catalogue, Role, catalogue_routes
from tryon.ui.main_thread import MainThread
from tryon.ui.page import build_app, head
from tryon.ui.routes import gone, visit_routes
from tryon.ui.storage import private_storage, remove
from tryon.ui.tasks import MAX_WAITING
from tryon.ui.visits import VisitEnded, Visits
from tryon.ui.worker import Worker

CONSOLE_CLOSES = (2, 5, 6)  # Windows' events for a closed window, a logoff and a shutdown


@contextmanager
def running(
    model: TryOn,
    host: str | None = None,
    port: int | None = None,
    examples: Path | None = None,
    keep: float = KEEP_MINUTES,
    gpu: Callable[..., Any] | None = None,
    open_browser: bool = False,
    main: MainThread | None = None,
    clock: Callable[[], float] = time.time,
) -> Iterator[str]:
    """The app's address. With no host it listens on localhost, or where a Space tells it to.

    `keep` is in minutes, and `gpu` is `spaces.GPU` on ZeroGPU. A model that needs a GPU is offered with lite.
    """
    models = [model, model.companion()] if model.card.needs_gpu else [model]
    with ExitStack() as stack:
        storage = stack.enter_context(private_storage(60 * keep, clock))
        worker = Worker(models, main or MainThread(), gpu)
        offered: dict[Role, Catalogue] = {role: Catalogue(role, examples, storage) for role in get_args(Role)}
        visits = Visits(storage, worker.tasks)
        app = build_app(worker, visits, Api(worker, ApiFiles(storage)))
        storage.sweeps.append(worker.forget_deleted)

        def delete_all() -> None:
            worker.tasks.close()
            visits.end_all()
            remove(storage.folder)

        if sys.platform == "win32":
            stack.enter_context(on_console_close(delete_all, ctypes.windll.kernel32))
        stack.callback(delete_all)
        stack.callback(app.close, verbose=False)
        yield app.launch(
            server_name=host,
            server_port=port,
            inbrowser=open_browser,
            prevent_thread_lock=True,
            share=False,
            max_threads=3 * MAX_WAITING,  # each call of the API holds one while it waits
            theme=gr.themes.Default(primary_hue="indigo"),
            head=head(),
            max_file_size=MAX_BYTES,
            run_history=False,
            enable_monitoring=False,
            ssr_mode=False,
            footer_links=[],
            app_kwargs={
                "routes": visit_routes(visits, offered, worker.forget_deleted).routes
                + catalogue_routes(offered).routes,
                "exception_handlers": {VisitEnded: gone},
                "middleware": [Middleware(UploadLimit, storage)],
            },
        )[1]


def serve(model: TryOn, **options: Any) -> None:
    """Until Ctrl-C, `kill` or a closed terminal, each of which deletes visitors' photos."""
    for name in {"SIGTERM", "SIGHUP"} & set(signal.Signals.__members__):
        signal.signal(signal.Signals[name], signal.default_int_handler)
    main = MainThread()
    with suppress(KeyboardInterrupt), running(model, main=main, **options):
        main.serve()


@contextmanager
def on_console_close(act: Callable[[], None], kernel32: Any) -> Iterator[None]:
    """Windows ends the process as soon as its handlers return, so a Python signal handler would come too late."""

    @ctypes.CFUNCTYPE(ctypes.c_int, ctypes.c_uint)
    def handler(event: int) -> bool:
        if event in CONSOLE_CLOSES:
            act()
        return False  # the next handler is called too

    kernel32.SetConsoleCtrlHandler(handler, True)
    try:
        yield
    finally:
        kernel32.SetConsoleCtrlHandler(handler, False)
