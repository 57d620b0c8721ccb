"""Serving the app, with private defaults."""

import signal
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import gradio as gr

from tryon.loading import load_lite
from tryon.pipeline import TryOn
from tryon.settings import KEEP_MINUTES, MAX_BYTES
from tryon.ui.examples import examples_in
from tryon.ui.main_thread import MainThread
from tryon.ui.page import STYLE, build_app
from tryon.ui.shelf import private_shelf
from tryon.ui.worker import Worker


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
) -> Iterator[str]:
    """The app's address. With no host it listens on localhost, or where a Space tells it to.

    `keep` is in minutes, and `gpu` is `spaces.GPU` on ZeroGPU. Beside another model, the app offers lite too.
    """
    models = [model] if model.backbone.name == "lite" else [model, load_lite()]
    with private_shelf(60 * keep) as shelf:
        app = build_app(Worker(models, shelf, main or MainThread(), gpu), shelf, examples_in(examples, shelf))
        try:
            yield app.launch(
                server_name=host,
                server_port=port,
                inbrowser=open_browser,
                prevent_thread_lock=True,
                share=False,
                theme=gr.themes.Default(primary_hue="indigo"),
                css=STYLE,
                max_file_size=MAX_BYTES,
                run_history=False,
                enable_monitoring=False,
                ssr_mode=False,
                footer_links=["api"],
            )[1]
        finally:
            app.close(verbose=False)


def serve(model: TryOn, **options: Any) -> None:
    """Until Ctrl-C, `kill` or a closed terminal, each of which deletes visitors' photos."""
    for name in {"SIGTERM", "SIGHUP"} & set(signal.Signals.__members__):
        signal.signal(signal.Signals[name], signal.default_int_handler)
    main = MainThread()
    with suppress(KeyboardInterrupt), running(model, main=main, **options):
        main.serve()
