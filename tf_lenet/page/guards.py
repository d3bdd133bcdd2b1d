"""Keeps out other computers, and other sites: any page that is open may send requests here."""

import socket

from flask import Flask, Response, abort, request

from tf_lenet.errors import LenetError
from tf_lenet.options import option

LOOPBACK = "127.0.0.1"
MAX_UPLOAD_BYTES = 100_000_000  # A phone's photo of 200 megapixels has about 60 MB.

HEADERS = {
    "Content-Security-Policy": (
        "default-src 'self'; img-src 'self' blob:; base-uri 'none'; form-action 'none';"
        " frame-ancestors 'none'"
    ),
    "Cross-Origin-Resource-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-store",
}


def listen(port: int | None, usual: int) -> socket.socket:
    """With no `port`: on the usual one, or else on any that is free."""
    try:
        return socket.create_server((LOOPBACK, usual if port is None else port))
    except (OSError, OverflowError) as error:
        if port is None:
            return listen(0, usual)
        raise LenetError(
            f"Cannot listen on port {port}: {error}. Give another {option('port')}, or none."
        ) from None


def guard(app: Flask) -> None:
    # A site can point its own name at 127.0.0.1, but its requests still carry that name.
    app.config["TRUSTED_HOSTS"] = [LOOPBACK, "localhost"]
    app.config["MAX_CONTENT_LENGTH"] = MAX_UPLOAD_BYTES

    @app.before_request
    def refuse_other_origins() -> None:
        own = f"http://{request.host}"
        site = request.headers.get("Sec-Fetch-Site", "none")
        is_link = request.path == "/" and request.headers.get("Sec-Fetch-Mode") == "navigate"
        if request.headers.get("Origin", own) != own or not (
            is_link or site in ("none", "same-origin")
        ):
            abort(403, "Only the page itself may ask this.")

    @app.after_request
    def add_headers(response: Response) -> Response:
        response.headers.update(HEADERS)
        return response
