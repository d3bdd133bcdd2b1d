"""The page's real server, in this process, and a client for it."""

import contextlib
import http.client
import json
import threading
import time
from pathlib import Path

from tf_lenet.page.guards import listen
from tf_lenet.page.server import make_server
from tf_lenet.page.session import Session
from tf_lenet.training.choices import flags_for_data


class Client:
    def __init__(self, port):
        self.port, self.address = port, f"http://127.0.0.1:{port}/"

    def send(self, path, body=None, headers=()):
        with contextlib.closing(http.client.HTTPConnection("127.0.0.1", self.port)) as connection:
            body = json.dumps(body) if isinstance(body, dict) else body
            connection.request("GET" if body is None else "POST", path, body, dict(headers))
            response = connection.getresponse()
            return response.status, response.read(), response.headers

    def ask(self, path, body=None, status=200):
        got, text, _ = self.send(f"/api/{path}", body)
        assert got == status, text
        return json.loads(text) if status == 200 else json.loads(text)["error"]

    def choices(self, recipe="blog", **changes):
        offered = [each["choices"] for each in self.ask("offer")["recipes"]]
        return next(each for each in offered if each["recipe"] == recipe) | changes

    def start(self, recipe="blog", **changes):
        return self.ask("runs", self.choices(recipe, **changes))["number"]

    def run(self, number, until=lambda run: run["state"] not in ("waiting", "training")):
        for _ in range(2400):
            (run,) = (run for run in self.ask("state")["runs"] if run["number"] == number)
            if until(run):
                return run
            time.sleep(0.05)
        raise TimeoutError(run)


@contextlib.contextmanager
def served(model, name="model"):
    flags = flags_for_data(model.data, None, None)
    session = Session(model, name, Path("explored"), flags, "tf-lenet")
    with listen(0, 0) as listener:
        server = make_server(session, listener)
        thread = threading.Thread(target=server.run)
        thread.start()
        try:
            yield Client(listener.getsockname()[1])
        finally:
            session.runs.stop_all()
            server.task_dispatcher.shutdown()
            server.trigger.pull_trigger(lambda: server.asyncore.close_all(server._map))
            thread.join()
