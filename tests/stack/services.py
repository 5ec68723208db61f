"""Runs the services of docker-compose.yml as local processes, with only addresses and paths changed.

with HttpReceiver() as sink, Stack(tmp_path, {"processor:4318": sink.url}) as stack:
    stack.start("collector")
    send_to(stack.url("collector:4318"))

A service that is not started is down: its loopback port is held and refuses connections.
"""

import json
import os
import re
import socket
import subprocess
import sys
import time
from pathlib import Path
from urllib.parse import urlencode, urlsplit
from urllib.request import ProxyHandler, build_opener

import yaml

from tests.stack.programs import program

ROOT = Path(__file__).parents[2]
OURS = (sys.executable, "-m", "otel_observe")
READY = {
    "collector": (13133, "/"),
    "processor": (4318, "/healthz"),
    "prometheus": (9090, "/-/ready"),
    "alertmanager": (9093, "/-/ready"),
    "jaeger": (13133, "/status"),
}


def compose_file(variables=None):
    """docker-compose.yml with `${NAME:-default}` and `${NAME:+text}` filled in."""

    def fill(match):
        value = (variables or {}).get(match[1], "")
        return (value or match[3]) if match[2] == "-" else (value and match[3])

    return yaml.safe_load(
        re.sub(r"\$\{(\w+):([-+])([^}]*)\}", fill, (ROOT / "docker-compose.yml").read_text())
    )


def fetch(url, **parameters):
    with build_opener(ProxyHandler({})).open(f"{url}?{urlencode(parameters)}", timeout=30) as reply:
        return reply.read()


def wait_for(condition, what, seconds=90):
    """The first true value of `condition`. A server that is not up yet counts as false."""
    deadline, last = time.monotonic() + seconds, None
    while time.monotonic() < deadline:
        try:
            if last := condition():
                return last
        except OSError as error:
            last = error
        time.sleep(0.1)
    raise AssertionError(f"gave up waiting for {what}: {last}")


class Stack:
    """`stand_ins` maps `service:port` to the URL of a test's own server. `variables` are compose's."""

    def __init__(self, folder, stand_ins=None, variables=None):
        self.folder = folder
        folder.mkdir(parents=True, exist_ok=True)
        self.compose = compose_file(variables)
        self._addresses = {name: urlsplit(url).netloc for name, url in (stand_ins or {}).items()}
        self._held = {}
        self._processes = {}

    def __enter__(self):
        return self

    def __exit__(self, *_):
        for service in list(self._processes):
            self.kill(service)
        for held in self._held.values():
            held.close()

    def address(self, name):
        if name not in self._addresses:
            held = self._held[name] = socket.socket()
            # Linux lets a server bind a port that is held like this, so nobody else can take it between.
            held.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
            held.bind(("127.0.0.1", 0))
            self._addresses[name] = f"127.0.0.1:{held.getsockname()[1]}"
            if sys.platform != "linux":
                held.close()
        return self._addresses[name]

    def url(self, name):
        return f"http://{self.address(name)}"

    def volume(self, name):
        folder = self.folder / "volumes" / name
        folder.mkdir(parents=True, exist_ok=True)
        return folder

    def log(self, service):
        return (self.folder / f"{service}.log").read_text()

    def start(self, *services, arguments=None):
        """Returns once they are ready. `arguments` replace those of the compose file."""
        for service in services:
            self._processes[service] = self._launch(service, arguments)
        for service in services:
            if service in READY:
                wait_for(lambda service=service: self._is_ready(service), service)

    def stop(self, service):
        self._processes[service].terminate()
        return self.wait(service)

    def kill(self, service):
        self._processes[service].kill()
        self.wait(service)

    def wait(self, service):
        code = self._processes[service].wait(60)
        del self._processes[service]
        return code

    def run(self, *arguments, **environ):
        """The standard output of an `otel-observe` command that succeeds, in an empty home."""
        home = self.volume("home")
        command = [*OURS, *map(str, arguments)]
        done = subprocess.run(
            command, env=self._environ() | environ, cwd=home, capture_output=True, text=True
        )
        assert done.returncode == 0, done.stderr
        return done.stdout

    def prometheus(self, path, **parameters):
        return json.loads(fetch(f"{self.url('prometheus:9090')}/api/v1/{path}", **parameters))["data"]

    def localise(self, service, text):
        """The service's view of addresses and paths, turned into this machine's."""
        # One pass for the paths, longest first, so that none is replaced twice.
        paths = self._paths(service)
        if paths:
            targets = "|".join(map(re.escape, sorted(paths, key=len, reverse=True)))
            text = re.sub(rf"(?<![\w/.])({targets})(?![\w-])", lambda match: str(paths[match[1]]), text)
        text = re.sub(r"host: 0\.0\.0\.0(\s+)port: (\d+)", lambda match: self._split(service, match), text)
        hosts = "|".join(self.compose["services"])
        text = re.sub(r"(?:0\.0\.0\.0|localhost):(\d+)", rf"{service}:\1", text)
        return re.sub(rf"\b(?:{hosts}):\d+", lambda match: self.address(match[0]), text)

    def _split(self, service, match):
        return f"host: 127.0.0.1{match[1]}port: {self.address(f'{service}:{match[2]}').partition(':')[2]}"

    def _paths(self, service):
        definition, paths = self.compose["services"][service], {}
        for mount in definition.get("volumes", ()):
            source, target = mount.split(":")[:2]
            if source == "./collector-config":
                paths[target] = self.folder / "config" / service
            else:
                paths[target] = ROOT / source if source.startswith(".") else self.volume(source)
        for config in definition.get("configs", ()):
            paths[config["target"]] = self.folder / config["source"]
            paths[config["target"]].write_text(self.compose["configs"][config["source"]]["content"])
        return paths

    def _environ(self):
        return {"HOME": str(self.volume("home")), "PATH": os.defpath, "PYTHONPATH": str(ROOT)}

    def _launch(self, service, arguments):
        definition = self.compose["services"][service]
        arguments = arguments or definition["command"]
        for name in re.findall(r"/etc/stack/([\w.-]+)", " ".join(arguments)):
            copy = self.folder / "config" / service / name
            copy.parent.mkdir(parents=True, exist_ok=True)
            copy.write_text(self.localise(service, (ROOT / "collector-config" / name).read_text()))
        command = [*(OURS if "build" in definition else [program(service)])]
        command += [self.localise(service, argument) for argument in arguments]
        environ = self._environ() | definition.get("environment", {})
        if "image" in definition:
            # Should a program trace itself, it must not find a developer's own Collector at the default address.
            environ["OTEL_EXPORTER_OTLP_ENDPOINT"] = self.url("nowhere:4317")
        with (self.folder / f"{service}.log").open("a") as log:
            return subprocess.Popen(command, env=environ, cwd=self.volume("home"), stdout=log, stderr=log)

    def _is_ready(self, service):
        assert self._processes[service].poll() is None, self.log(service)
        port, path = READY[service]
        return fetch(self.url(f"{service}:{port}") + path) is not None
