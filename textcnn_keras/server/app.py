"""The endpoints, the limits on a request, and where its work runs."""

import asyncio
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import orjson
from prometheus_client.exposition import choose_encoder
from starlette.applications import Starlette
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect, Request
from starlette.responses import HTMLResponse, Response
from starlette.routing import Route
from starlette.types import ASGIApp

from textcnn_keras.errors import InputError
from textcnn_keras.inference.predictor import Predictor
from textcnn_keras.server import page, protocol
from textcnn_keras.server.monitoring import Metrics
from textcnn_keras.server.reloading import LiveModel

SMALL_BODY = 4096  # bytes; scored in less time than a hand-over to a thread takes
LARGE_BODY = 256_000
MAX_PROBABILITIES = 2_000_000  # in one response, which lowers the batch limit for many classes


class Service:
    def __init__(self, live: LiveModel, name: str, max_body: int, max_batch: int) -> None:
        self._live, self._name, self._max_body, self._max_batch = live, name, max_body, max_batch
        self.monitor = Metrics(live)
        self._servables = {(name, None), (name, protocol.VERSION)}
        self._page = page.html(name)
        # Large requests queue among themselves, and one at a time keeps memory flat.
        self._pool, self._large_pool = ThreadPoolExecutor(1), ThreadPoolExecutor(1)

    async def predict(self, request: Request) -> Response:
        self._check_servable(request)
        return await self._respond(request, self._predict)

    async def status(self, request: Request) -> Response:
        self._check_servable(request)
        return _json(protocol.status(self._live.model))

    async def metadata(self, request: Request) -> Response:
        self._check_servable(request)
        return _json(protocol.metadata(self._live.model, self._name))

    async def metrics(self, request: Request) -> Response:
        encode, media_type = choose_encoder(request.headers.get("Accept", ""))
        return Response(encode(self.monitor.registry), media_type=media_type)

    async def health(self, request: Request) -> Response:
        return _json({"status": "ok", "model": self._name})

    async def page(self, request: Request) -> Response:
        return HTMLResponse(self._page, headers={"Content-Security-Policy": page.POLICY})

    async def explain(self, request: Request) -> Response:
        return await self._respond(request, page.explain)

    def _predict(self, model: Predictor, request: dict[str, Any]) -> dict[str, Any]:
        max_batch = min(self._max_batch, MAX_PROBABILITIES // len(model.classes_))
        return protocol.predict(model, request, max_batch, self.monitor.count)

    def _check_servable(self, request: Request) -> None:
        asked = request.path_params
        if (asked["name"], asked.get("version")) not in self._servables:
            raise HTTPException(
                404, f"Servable not found. This is '{self._name}', version {protocol.VERSION}."
            )

    async def _respond(self, request: Request, work: Callable[[Predictor, dict], dict]) -> Response:
        body, model = await self._body(request), self._live.model

        def respond() -> Response:
            # Caught here, since a future would keep the error and with it the whole request.
            try:
                return _json(work(model, protocol.read_object(body)))
            except InputError as error:
                too_large = isinstance(error, protocol.TooLarge)
                return _json({"error": str(error)}, 413 if too_large else 400)

        if len(body) <= SMALL_BODY and model.trained.settings.lookup_applies:
            return respond()
        pool = self._pool if len(body) <= LARGE_BODY else self._large_pool
        return await asyncio.get_running_loop().run_in_executor(pool, respond)

    async def _body(self, request: Request) -> bytes:
        chunks, size = [], 0
        try:
            async for chunk in request.stream():
                if (size := size + len(chunk)) > self._max_body:
                    raise HTTPException(
                        413, f"The body is over {self._max_body:,} bytes. Send less at a time."
                    )
                chunks.append(chunk)
        except ClientDisconnect:
            raise HTTPException(400, "The body was cut off.") from None
        return b"".join(chunks)


def create_app(live: LiveModel, name: str, max_body: int, max_batch: int) -> ASGIApp:
    service = Service(live, name, max_body, max_batch)
    servables = ["/v1/models/{name}", "/v1/models/{name}/versions/{version}"]
    routes = [
        *(Route(f"{path}:predict", service.predict, methods=["POST"]) for path in servables),
        *(Route(f"{path}/metadata", service.metadata) for path in servables),
        *(Route(path, service.status) for path in servables),
        Route("/health", service.health),
        Route("/metrics", service.metrics),
        Route("/explain", service.explain, methods=["POST"]),
        Route("/", service.page),
    ]
    app = Starlette(routes=routes, exception_handlers={HTTPException: _refusal})
    return service.monitor.timing(app)


async def _refusal(request: Request, error: Any) -> Response:
    return _json({"error": error.detail}, error.status_code, error.headers)


def _json(content: Any, status: int = 200, headers: dict[str, str] | None = None) -> Response:
    body = orjson.dumps(content, option=orjson.OPT_SERIALIZE_NUMPY)
    return Response(body, status, headers, media_type="application/json")
