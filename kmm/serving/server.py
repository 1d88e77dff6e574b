"""`kmm.serve`."""

from __future__ import annotations

import ipaddress
import logging
import os
import re
import socket
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, Any

from kmm.base.errors import KmmError
from kmm.base.images import IN_MEMORY
from kmm.model.loading import as_model
from kmm.model.model import Model

if TYPE_CHECKING:
    import uvicorn

_LOOPBACK_NAMES = ("localhost", "127.0.0.1", "::1")
_TOKEN = re.compile(r"[!-~]{16,}")
_MAKE_A_TOKEN = 'Make one with: python -c "import secrets; print(secrets.token_urlsafe())"'


def serve(model: Model | str | Path, port: int = 8000, host: str = "127.0.0.1") -> None:
    """Serve a model until Ctrl+C: a form at `/`, JSON at `/predict` and `/explain`, and `/openapi.json`.

    A request is `{"samples": [{column: value}]}`, with `null` for a gap, a long file's rows as a list inside their
    sample, and an image's content in base64. It may have 10,000 samples and 8 MB, or 32 MB if the model reads images.
    Each prediction has the columns of `Model.predict`, and names its tables' gaps in `missing`.

    If the environment variable `KMM_TOKEN` is set, every request must bring that token. Nothing of a request is stored
    or logged: while it serves, the whole process's logging and warnings are off. It needs the extra `serve`.

    Args:
        model: A model of the source `tables` or `meds`, or the path of its file.
        port: The port. With 0, a free one is taken.
        host: The address to listen on. Any but loopback needs a token.

    Raises:
        KmmError: If the model cannot be served, the address needs a token, or the port is taken.

    Example:
        >>> import kmm
        >>> kmm.serve("runs/example", host="0.0.0.0")
        Traceback (most recent call last):
        kmm.base.errors.KmmError: Other machines could reach 0.0.0.0, so it needs a token...
    """
    token = os.environ.get("KMM_TOKEN") or None
    family, address = _address(host, port)
    if token is not None and not _TOKEN.fullmatch(token):
        raise KmmError(f"KMM_TOKEN should be 16 or more ASCII characters without a space. {_MAKE_A_TOKEN}")
    is_local = ipaddress.ip_address(address[0]).is_loopback
    if token is None and not is_local:
        raise KmmError(
            f"Other machines could reach {address[0]}, so it needs a token in the environment variable KMM_TOKEN. "
            + _MAKE_A_TOKEN
        )
    if not (find_spec("fastapi") and find_spec("uvicorn")):
        raise KmmError('Serving needs FastAPI. Install kmm with its extra: pip install ".[serve]"')
    model = as_model(model)
    with _silence(), suppress(KeyboardInterrupt):
        server = ready_server(model, address[0], token)
        with _listening(family, address) as listener:
            name = f"[{address[0]}]" if family == socket.AF_INET6 else address[0]
            print(
                f"Serving {model.recipe.name} at http://{name}:{listener.getsockname()[1]}/ until Ctrl+C.", flush=True
            )
            if not is_local:
                print("This is plain HTTP. Put a proxy with TLS before it, or the network can read it.", flush=True)
            server.run([listener])


def ready_server(model: Model, address: str, token: str | None) -> uvicorn.Server:
    """Return a server whose model has found its weights and scored once, which takes seconds the first time."""
    import uvicorn

    from kmm.serving.answers import predicted
    from kmm.serving.app import application
    from kmm.serving.description import Served

    served = Served.of(model)
    _ = model.extraction  # which refuses to go without its weights
    try:
        with suppress(KmmError):  # a task may exclude the example
            predicted(served, [served.example()])
    except OSError as error:
        if not str(error.filename).startswith(IN_MEMORY):
            raise
        raise KmmError(
            "An encoder of this model reads images only from files, and a request's are never stored. Let it open "
            "them with kmm.toolkit.files.open_image."
        ) from None
    app = application(served, [*_LOOPBACK_NAMES, address], token)
    settings: dict[str, Any] = {"log_config": None, "access_log": False, "proxy_headers": False, "server_header": False}
    # h11 limits the size of a request's headers.
    return uvicorn.Server(uvicorn.Config(app, http="h11", ws="none", lifespan="off", **settings))


def _address(host: str, port: int) -> tuple[socket.AddressFamily, tuple[Any, ...]]:
    if not 0 <= port < 2**16:
        raise KmmError(f"The port should be from 0 to 65535, but is {port}.")
    try:
        family, *_, address = min(socket.getaddrinfo(host, port, type=socket.SOCK_STREAM))  # IPv4 comes first
    except (OSError, UnicodeError):
        raise KmmError(f"{host!r} is no address of this machine. Give one such as 127.0.0.1.") from None
    return family, address


def _listening(family: socket.AddressFamily, address: tuple[Any, ...]) -> socket.socket:
    try:
        listener = socket.create_server(address, family=family)
    except OSError as error:
        raise KmmError(f"Cannot listen there: {error.strerror}. Choose another --port or --host.") from None
    # Connections inherit this. Without it, an answer's body waits 40 ms for its headers to be acknowledged.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


@contextmanager
def _silence() -> Iterator[None]:
    """kmm logs which columns were flagged, and a decoder's warning may quote an image's header."""
    logging.disable()
    try:
        with warnings.catch_warnings(action="ignore"):
            yield
    finally:
        logging.disable(logging.NOTSET)
