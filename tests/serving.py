"""A real server process on loopback, for the tests of `serve`."""

import json
import subprocess
import sys
from contextlib import closing, contextmanager
from http.client import HTTPConnection


class Server:
    def __init__(self, process):
        self.process = process
        self.url = process.stderr.readline().split()[-1]
        self.port = int(self.url.rpartition(":")[2])

    def connect(self):
        return closing(HTTPConnection("127.0.0.1", self.port, timeout=60))

    def ask(self, path, body=None):
        """The status and the JSON of the answer. A dict is sent as JSON, an iterator in chunks."""
        with self.connect() as connection:
            sent = json.dumps(body) if isinstance(body, dict) else body
            connection.request("GET" if body is None else "POST", path, sent)
            response = connection.getresponse()
            return response.status, json.load(response)

    def metrics(self):
        """Each sample's value, by its name and the values of its labels."""
        from prometheus_client.parser import text_string_to_metric_families as parse

        with self.connect() as connection:
            connection.request("GET", "/metrics")
            families = parse(connection.getresponse().read().decode())
        return {(s.name, *s.labels.values()): s.value for f in families for s in f.samples}


@contextmanager
def running(folder, *flags, env=None):
    command = [sys.executable, "-m", "textcnn_keras", "serve", folder, "--port=0", *flags]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen(command, encoding="utf-8", env=env, **pipes) as process:
        try:
            yield Server(process)
        finally:
            process.kill()
