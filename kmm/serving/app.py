"""The routes."""

import asyncio
import codecs
import sys
import traceback
from collections.abc import Callable, Collection, Sequence
from concurrent.futures import ThreadPoolExecutor
from importlib.metadata import version
from typing import Any

import jinja2
from fastapi import FastAPI, HTTPException, Request, Response
from fastapi.responses import HTMLResponse, JSONResponse
from pydantic_core import from_json
from starlette.requests import ClientDisconnect
from starlette.types import ASGIApp

from kmm.base.errors import KmmError
from kmm.serving.answers import Answer, explained, predicted
from kmm.serving.batches import Batches
from kmm.serving.description import Served
from kmm.serving.guard import Guard
from kmm.serving.samples import Row, samples_in
from kmm.serving.schema import operation

MOST_BYTES, MOST_BYTES_WITH_IMAGES = 8 << 20, 32 << 20


def application(served: Served, hosts: Collection[str], token: str | None) -> ASGIApp:
    app = FastAPI(
        title=served.model.recipe.name,
        description=f"Predicts {served.model.outcome.title}. It is a research tool, and no medical device.",
        version=version("kmm"),
        docs_url=None,  # both pages load scripts from elsewhere
        redoc_url=None,
        telemetry={"tracing": False, "metrics": False, "logs": False, "auto_configure": False},
        max_body_size=MOST_BYTES_WITH_IMAGES if served.takes_images else MOST_BYTES,
    )
    page, script, style = (_rendered(name, served) for name in ("form.html", "form.js", "form.css"))
    batches, thread = Batches(served), ThreadPoolExecutor(1)

    async def alone(work: Callable[[Served, Sequence[Row]], Answer], samples: Sequence[Row]) -> Answer:
        return await asyncio.get_running_loop().run_in_executor(thread, work, served, samples)

    @app.get("/", include_in_schema=False)
    async def form() -> Response:
        return HTMLResponse(page)

    @app.get("/form.js", include_in_schema=False)
    async def form_script() -> Response:
        return Response(script, media_type="text/javascript")

    @app.get("/form.css", include_in_schema=False)
    async def form_style() -> Response:
        return Response(style, media_type="text/css")

    @app.post("/predict", openapi_extra=operation(served, explains=False))
    async def predict(request: Request) -> Response:
        """Score samples, with the checks and the risks of `kmm predict`."""
        samples = samples_in(await _document(request))
        return JSONResponse(await batches.answer(samples) or await alone(predicted, samples))

    @app.post("/explain", openapi_extra=operation(served, explains=True))
    async def explain(request: Request) -> Response:
        """Score one sample, and say what moved its prediction, as `kmm explain` does."""
        return JSONResponse(await alone(explained, samples_in(await _document(request))))

    app.add_exception_handler(KmmError, _refused)
    app.add_exception_handler(Exception, _failed)
    return Guard(app, hosts, token)


def _rendered(name: str, served: Served) -> str:
    loader = jinja2.ChoiceLoader([jinja2.PackageLoader("kmm.serving", "page"), jinja2.PackageLoader("kmm.report")])
    templates = jinja2.Environment(
        loader=loader, autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True, lstrip_blocks=True
    )
    return templates.get_template(name).render(served=served)


async def _document(request: Request) -> Any:
    """Another site's page cannot send this type of content without first asking, which is never granted."""
    try:
        body = await request.body()
    except ClientDisconnect:
        raise HTTPException(400, "The request ended before its body did.") from None
    if request.headers.get("content-type", "").partition(";")[0].strip().lower() != "application/json":
        raise HTTPException(415, "Send JSON, with the header `Content-Type: application/json`.")
    try:
        return from_json(body.removeprefix(codecs.BOM_UTF8), cache_strings=False)
    except ValueError as error:  # it names a place, and quotes nothing
        raise HTTPException(400, f"The body is not JSON in UTF-8: {error}.") from None


async def _refused(request: Request, error: Exception) -> Response:
    return JSONResponse({"detail": str(error)}, 422)


async def _failed(request: Request, error: Exception) -> Response:
    """Print where it happened. The error's own message may quote a patient's values."""
    places = "".join(traceback.format_tb(error.__traceback__))
    print(f"kmm: a request failed with {type(error).__name__}, at\n{places}", file=sys.stderr, flush=True)
    return JSONResponse(
        {"detail": "The request could not be answered. The server's terminal says where it failed."}, 500
    )
