"""Times `report` and `convert` beside a bare `json.loads` loop: speed.py [FOLDER] [--runs N] [--large]

With no FOLDER it generates 200 MB of Claude Code transcripts. Every run is cold: a new process with an empty home.
Needs a Unix. The figures and their method are in docs/performance.md.
"""

import argparse
import hashlib
import os
import re
import shutil
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from datetime import UTC, datetime, timedelta
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from random import Random
from statistics import median
from typing import NamedTuple

MB = 1_000_000
OURS = (str(Path(sys.executable).with_name("otel-observe")),)
LOOP = """
import json, pathlib, sys
for path in pathlib.Path(sys.argv[1]).rglob("*.jsonl"):
    for line in path.open("rb"):
        try: json.loads(line)
        except ValueError: pass
"""
PEERS = {
    "agent-session-otel": ("export", "--vendor", "claude-code", "--format", "json", "--output", "spans.json"),
    "agentsview": ("sync",),
}
PEERS_OFFLINE = dict.fromkeys(
    ("DO_NOT_TRACK", "AGENTSVIEW_DISABLE_UPDATE_CHECK", "AGENTSVIEW_NO_DAEMON"), "1"
) | {"AGENTSVIEW_TELEMETRY_ENABLED": "0"}
IDS = re.compile(
    rb"[0-9a-f]{8}(?=(?:-[0-9a-f]{4}){3}-[0-9a-f]{12})|(?:(?<=msg_)|(?<=toolu_)|(?<=call_))\w{8}(?=\w{8})"
)


class Run(NamedTuple):
    cpu: float
    wall: float
    # Of the largest process.
    mebibytes: float
    output: str = ""


class Bench:
    def __init__(self, scratch: Path) -> None:
        self.scratch = scratch

    def new_home(self) -> Path:
        return Path(tempfile.mkdtemp(dir=self.scratch))

    def run(self, command: Sequence[object], home: Path | None = None, *, one_core: bool = False) -> Run:
        home = home or self.new_home()
        environ = {"HOME": str(home), "PATH": os.defpath, "LANG": "C.UTF-8", **PEERS_OFFLINE}
        pin = (lambda: os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])) if one_core else None
        with (home / "out").open("wb") as output, (home / "err").open("wb") as errors:
            started = time.perf_counter()
            process = subprocess.Popen(
                list(map(str, command)), cwd=home, env=environ, stdout=output, stderr=errors, preexec_fn=pin
            )
            _, status, usage = os.wait4(process.pid, 0)
            wall = time.perf_counter() - started
        process.returncode = os.waitstatus_to_exitcode(status)
        if process.returncode:
            sys.exit(f"{command} failed: {(home / 'err').read_text()[-2000:]}")
        peak = usage.ru_maxrss / (1 << 20 if sys.platform == "darwin" else 1 << 10)
        return Run(
            usage.ru_utime + usage.ru_stime,
            wall,
            peak,
            hashlib.sha256((home / "out").read_bytes()).hexdigest(),
        )

    def jobs(self, folder: Path, endpoint: str) -> dict[str, Run]:
        home = self.new_home()
        report = (*OURS, "report", "--json", "--trace-dir", folder)
        convert = (*OURS, "convert", folder, "--endpoint", endpoint)
        return {
            "json.loads loop": self.run((sys.executable, "-c", LOOP, folder)),
            "report --json": self.run(report),
            "report --json, one core": self.run(report, one_core=hasattr(os, "sched_setaffinity")),
            "convert": self.run(convert, home),
            "convert, nothing new": self.run(convert, home),
        }

    def peers(self, folder: Path) -> Iterator[tuple[str, Run]]:
        isolated = ["unshare", "--net"] if shutil.which("unshare") and os.geteuid() == 0 else []
        for name, arguments in PEERS.items():
            if program := shutil.which(name):
                home = self.new_home()
                shutil.copytree(folder, home / ".claude/projects")
                yield name, self.run((*isolated, program, *arguments), home)
                shutil.rmtree(home)


class Receiver(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def do_POST(self) -> None:
        self.rfile.read(int(self.headers["content-length"]))
        self.wfile.write(
            b"HTTP/1.1 200 OK\r\ncontent-type: application/x-protobuf\r\ncontent-length: 0\r\n\r\n"
        )


@contextmanager
def receiver() -> Iterator[str]:
    with ThreadingHTTPServer(("127.0.0.1", 0), Receiver) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}"
        server.shutdown()


def generate(folder: Path) -> None:
    """About the bytes a call of real sessions."""
    from otel_observe.demo.writers import Edit, Read, Run, Script, write_transcript

    random, size, number = Random(0), 0, 0
    text = "    total = sum(item.price for item in cart)  # rounded later\n"
    while size < 200 * MB:
        area = f"services/s{random.randrange(12)}"
        actions = []
        for _ in range(20):
            path, failed = f"{area}/m{random.randrange(40)}.py", random.random() < 0.2
            actions += [
                Read(path, text * 400),
                Edit(path, text * 20, text * 21),
                Run(f"grep -n total {path}", text * 30),
            ]
            actions += [
                Run(
                    f"pytest {path} 2>&1 | tail -20",
                    text * 20 + f"1 {'failed' if failed else 'passed'} in 1s",
                )
            ]
        start = datetime.now(UTC) - timedelta(hours=number + 1)
        size += (
            write_transcript(Script(str(number), "/synthetic/shop", start, actions), folder / "shop")
            .stat()
            .st_size
        )
        number += 1


def size_of(folder: Path) -> float:
    return sum(path.stat().st_size for path in folder.rglob("*.jsonl")) / MB


def renamed(data: bytes, copy: int) -> bytes:
    return IDS.sub(lambda found: hashlib.sha256(b"%d%s" % (copy, found[0])).hexdigest()[:8].encode(), data)


def multiply(folder: Path, target: Path) -> None:
    for path in folder.rglob("*.jsonl"):
        for copy in range(10):
            destination = (
                target / str(copy) / os.fsdecode(renamed(os.fsencode(path.relative_to(folder)), copy))
            )
            destination.parent.mkdir(parents=True, exist_ok=True)
            destination.write_bytes(renamed(path.read_bytes(), copy))


def join_into_one_session(folder: Path, target: Path) -> None:
    """500 MB of Claude Code records under one session id."""
    target.mkdir()
    paths = sorted(path for path in folder.rglob("*.jsonl") if not path.name.startswith("agent-"))
    with (target / "one.jsonl").open("wb") as file:
        for position in range(sys.maxsize):
            data = renamed(paths[position % len(paths)].read_bytes(), position // len(paths))
            file.write(re.sub(rb'"sessionId": ?"[^"]*"', b'"sessionId":"one"', data).rstrip() + b"\n")
            if file.tell() >= 500 * MB:
                return


def middle(runs: Sequence[Run]) -> Run:
    return Run(*(median(run[field] for run in runs) for field in range(3)))


def print_table(title: str, size: float, runs: dict[str, Run]) -> None:
    loop = runs["json.loads loop"].cpu
    print(
        f"\n{title}, {size:,.0f} MB\n\n| Job | CPU s | x loop | CPU ms/MB | Wall / CPU | Peak MiB |\n"
        + "| --- " * 6
        + "|"
    )
    for name, run in runs.items():
        figures = (
            f"{run.cpu:.2f} | {run.cpu / loop:.2f} | {1000 * run.cpu / size:.1f} | {run.wall / run.cpu:.2f}"
        )
        print(f"| {name} | {figures} | {run.mebibytes:.0f} |", flush=True)


def measure(bench: Bench, folder: Path, endpoint: str, runs: int) -> dict[str, Run]:
    # Jobs take turns, so that a change in the machine's load strikes all alike.
    rounds = [bench.jobs(folder, endpoint) for _ in range(runs)]
    if len({each[name].output for each in rounds for name in each if name.startswith("report")}) != 1:
        sys.exit("reports differ between runs or between numbers of cores")
    return {name: middle([each[name] for each in rounds]) for name in rounds[0]}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", nargs="?", type=Path)
    parser.add_argument("--runs", type=int, default=5)
    parser.add_argument(
        "--large", action="store_true", help="also ten times the data, and one 500 MB session"
    )
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as name, receiver() as endpoint:
        bench = Bench(Path(name))
        folder = (arguments.folder or bench.scratch / "generated").resolve()
        if arguments.folder is None:
            generate(folder)
        elif not size_of(folder):
            parser.error(f"{folder} holds no .jsonl transcripts")
        print_table(
            "Transcripts",
            size_of(folder),
            measure(bench, folder, endpoint, arguments.runs) | dict(bench.peers(folder)),
        )
        starts = [
            (bench.run((sys.executable, "-c", "pass")), bench.run((*OURS, "--help"))) for _ in range(30)
        ]
        bare, ours = (middle(runs).cpu for runs in zip(*starts, strict=True))
        print(
            f"\n--help: {1000 * ours:.0f} ms, {ours / bare:.1f} x a bare Python start of {1000 * bare:.0f} ms"
        )
        for title, build in (
            ("Ten times the data", multiply),
            ("One session", join_into_one_session),
        ) * arguments.large:
            large = bench.scratch / "large"
            build(folder, large)
            print_table(title, size_of(large), measure(bench, large, endpoint, min(arguments.runs, 3)))
            shutil.rmtree(large)


if __name__ == "__main__":
    main()
