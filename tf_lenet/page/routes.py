"""The requests that the page makes. None names a path: models are numbers, and files are bodies."""

from pathlib import Path

import msgspec
from flask import Flask, Response, abort, request
from werkzeug.exceptions import HTTPException

from tf_lenet.errors import LenetError
from tf_lenet.options import spelled_for_shell
from tf_lenet.page import uploads
from tf_lenet.page.guards import MAX_UPLOAD_BYTES, guard
from tf_lenet.page.session import Session
from tf_lenet.training.choices import Choices

STATIC = Path(__file__).with_name("static")
TYPES = {
    ".html": "text/html",
    ".css": "text/css",
    ".js": "text/javascript",
    ".svg": "image/svg+xml",
}


def make_app(session: Session) -> Flask:
    app = Flask(__name__, static_folder=None)
    guard(app)
    # A message may name an option, and the page is started from a shell.
    app.wsgi_app = spelled_for_shell()(app.wsgi_app)  # type: ignore[method-assign]
    files = {path.name: path for path in STATIC.iterdir() if path.suffix in TYPES}

    @app.get("/")
    @app.get("/<name>")
    def static_file(name: str = "index.html") -> Response:
        path = files.get(name) or abort(404)
        return Response(path.read_bytes(), mimetype=TYPES[path.suffix])

    @app.get("/api/state")
    def state() -> Response:
        return _json(session.state() | {"max_upload_bytes": MAX_UPLOAD_BYTES})

    @app.post("/api/preview")
    def preview() -> Response:
        return Response(uploads.preview(request.get_data()), mimetype="image/jpeg")

    @app.get("/api/models/<int:model>")
    def about(model: int) -> Response:
        return _json(session.viewer(model).about())

    @app.post("/api/models/<int:model>/<any(drawing, photo):kind>")
    def look_at_picture(model: int, kind: str) -> Response:
        opened = request.args.get("mark", -1, int)
        viewer = session.viewer(model)
        return _json(viewer.look_at_picture(request.get_data(), kind == "drawing", opened))

    @app.get("/api/models/<int:model>/test/<int:row>")
    def look_at_test_image(model: int, row: int) -> Response:
        return _json(session.viewer(model).look_at_test_image(row))

    @app.get("/api/models/<int:model>/nothing")
    def look_at_nothing(model: int) -> Response:
        return _json(session.viewer(model).look_at_nothing())

    @app.get("/api/models/<int:model>/<any(tests, mistakes):kind>/<int:first>")
    def thumbnails(model: int, kind: str, first: int) -> Response:
        return _json(session.viewer(model).thumbnails(first, kind == "mistakes"))

    @app.post("/api/models/<int:model>/unit/<int:depth>/<int:index>")
    def unit(model: int, depth: int, index: int) -> Response:
        return _json(session.viewer(model).unit(request.get_data(), depth, index))

    @app.post("/api/models/<int:model>/twin")
    def twin(model: int) -> Response:
        return _json(session.viewer(model).twin_gaps(request.get_data()))

    @app.get("/api/offer")
    def offer() -> Response:
        return _json(session.offer())

    @app.post("/api/runs")
    def start() -> Response:
        chosen = msgspec.json.decode(request.get_data(), type=Choices)
        return _json({"number": session.start(chosen).number})

    @app.post("/api/runs/<int:number>/<any(stop, save, remove):action>")
    def act(number: int, action: str) -> Response:
        run = session.runs.get(number)
        if action == "stop":
            run.stop()
        elif action == "save":
            session.runs.save(run)
        else:
            session.remove(number)
        return _json({})

    @app.errorhandler(LenetError)
    @app.errorhandler(msgspec.DecodeError)
    def mistake(error: Exception) -> Response:
        return _json({"error": str(error)}, 422)

    @app.errorhandler(HTTPException)
    def refusal(error: HTTPException) -> Response:
        return _json({"error": error.description}, error.code)

    return app


def _json(value: object, status: int | None = 200) -> Response:
    return Response(msgspec.json.encode(value), status, mimetype="application/json")
