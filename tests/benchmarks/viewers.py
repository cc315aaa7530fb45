"""What viewers cost a search, how soon each hears of an event, and how soon a long search is on the screen."""

import contextlib
import fcntl
import os
import pty
import random
import selectors
import statistics
import struct
import sys
import tempfile
import termios
import threading
import time
from contextlib import closing
from pathlib import Path

from skyd_protocol.framing import FrameReader
from tests.support.daemon import Skyd
from tests.support.installed import browser_page
from tests.support.programs import EVALUATOR, scoring, write
from tests.support.web import served

INJECTIONS_A_SECOND = 12.5
"""Each makes four events."""
SECONDS = 20
ROUNDS = 7
EVALUATIONS = 300
CANDIDATES = 10_000
PROGRAM = "".join(f"def step_{number}(x):\n    return x * {number} + 1\n\n\n" for number in range(50))


@contextlib.contextmanager
def subscribed(skyd, ref, count):
    """Gives each subscriber's bytes, and when they came. They are decoded afterwards, to leave the cores free."""
    wires, selector, done = [skyd.connect() for _ in range(count)], selectors.DefaultSelector(), threading.Event()
    heard = [[] for _ in wires]
    for wire, chunks in zip(wires, heard, strict=True):
        wire.request("subscribe", ref=ref)
        selector.register(wire.socket, selectors.EVENT_READ, chunks)

    def listen():
        while (ready := selector.select(0.5)) or not done.is_set():
            for key, _ in ready:
                data = key.fileobj.recv(1 << 16)
                key.data.append((time.time(), data))

    listening = threading.Thread(target=listen)
    listening.start()
    try:
        yield heard
    finally:
        done.set()
        listening.join()
        for wire in wires:
            wire.close()


def arrivals(chunks):
    frames = FrameReader()
    messages = ((at, frame.decode()) for at, data in chunks for frame in frames.feed(data))
    return [(at, message["params"]) for at, message in messages if "method" in message]


def start(rpc, folder, **more):
    evaluator = write("evaluator.py", EVALUATOR, folder)
    problem = {"kind": "evaluator", "path": str(evaluator), "seed": scoring(0.5), "host": {"python": sys.executable}}
    return rpc.call("start", problem=problem, **more)["ref"]


def inject(rpc, ref, number):
    """Scores drift up, with noise, and each candidate descends from a recent one."""
    source = PROGRAM + scoring(random.Random(number).gauss(number, 500))
    parent = f"c{max(0, number - 20 - number % 7):03}"
    return rpc.request("run", ref=ref, action={"operator": "inject", "source": source, "targetId": parent})


def delivery(skyd, rpc, folder):
    ref = start(rpc, folder, stepped=True, budget={"evaluations": 2 * CANDIDATES})
    with subscribed(skyd, ref, 200) as heard:
        rpc.result(inject(rpc, ref, 1))
        began = time.time()
        for number in range(int(SECONDS * INJECTIONS_A_SECOND)):
            time.sleep(max(0, began + number / INJECTIONS_A_SECOND - time.time()))
            rpc.result(inject(rpc, ref, number + 2))
        seconds, last = time.time() - began, rpc.call("stop", ref=ref)["seq"]
    streams = [arrivals(each) for each in heard]
    assert all([event["seq"] for _, event in each] == list(range(1, last + 1)) for each in streams)
    delays = [1000 * (at - event["time"]) for each in streams for at, event in each if event["time"] > began]
    print(
        f"200 subscribers at {len(delays) / 200 / seconds:.0f} events a second, from commit to delivery: "
        f"median {statistics.median(delays):.1f} ms, 99th percentile {statistics.quantiles(delays, n=100)[-1]:.1f} ms"
    )


def slowdown(skyd, rpc, folder):
    def seconds(count):
        ref = start(rpc, folder, budget={"evaluations": EVALUATIONS})
        with subscribed(skyd, ref, count):
            began = time.perf_counter()
            assert rpc.call("finish", ref=ref)["spend"]["evaluations"] == EVALUATIONS
            return time.perf_counter() - began

    alone, watched = map(statistics.median, zip(*((seconds(0), seconds(20)) for _ in range(ROUNDS)), strict=True))
    print(
        f"{EVALUATIONS} evaluations, median of {ROUNDS}: {alone:.2f} s alone, "
        f"{watched:.2f} s with 20 subscribers ({watched / alone - 1:+.1%})"
    )


def until_drawn(skyd, ref):
    """To the table's title and the best candidate's diff, on a terminal of 80 by 24."""
    ours, theirs = pty.openpty()
    fcntl.ioctl(theirs, termios.TIOCSWINSZ, struct.pack("4H", 24, 80, 0, 0))
    began, screen = time.perf_counter(), b""
    with skyd.spawn("attach", ref, stdin=theirs, stdout=theirs, stderr=theirs, env={"TERM": "xterm"}) as viewer:
        os.close(theirs)
        while not (f"{CANDIDATES:,} candidates".encode() in screen and b"@@" in screen):
            screen += os.read(ours, 1 << 16)
        seconds = time.perf_counter() - began
        viewer.kill()
    os.close(ours)
    return seconds


def long_search(rpc, folder):
    ref, waiting = start(rpc, folder, stepped=True, budget={"evaluations": 2 * CANDIDATES}), []
    for number in range(1, CANDIDATES):
        waiting.append(inject(rpc, ref, number))
        if len(waiting) > 3:
            assert rpc.result(waiting.pop(0))["kind"] == "evaluated"
    for each in waiting:
        rpc.result(each)
    return ref


def live_page(skyd, rpc, folder):
    ref = long_search(rpc, folder)
    with served(skyd, ref) as url, browser_page() as page:

        def until(selector):
            began = time.perf_counter()
            page.wait_for_function("selector => document.querySelector(selector)", arg=selector)
            return time.perf_counter() - began

        page.goto(url + "&order=newest", wait_until="commit")
        first, arrivals, moves = until(".point"), [], []
        for number in range(CANDIDATES, CANDIDATES + ROUNDS):
            page.goto(url + f"&order=newest&candidate=c{CANDIDATES - 2}")
            until(".point")
            rpc.result(inject(rpc, ref, number))
            arrivals.append(until(f"#row-c{number}"))
            page.keyboard.press("j")
            moves.append(until(f"#row-c{CANDIDATES - 3}[aria-current]"))
    print(
        f"The live page at {CANDIDATES:,} candidates: first drawn after {first:.2f} s; a new candidate shows after "
        f"{statistics.median(arrivals):.2f} s, and a key takes {statistics.median(moves):.2f} s"
    )


def first_screen(skyd, rpc, folder):
    ref = long_search(rpc, folder)
    running, settled = [until_drawn(skyd, ref) for _ in range(ROUNDS)], []
    for _ in range(ROUNDS):
        skyd.stop()
        skyd.start()
        settled.append(until_drawn(skyd, ref))
    for how, seconds in (("that runs", running), ("that the daemon must first read from disk", settled)):
        print(
            f"First screen of {CANDIDATES:,} candidates, in a search {how}: median {statistics.median(seconds):.2f} s"
        )


def main():
    with tempfile.TemporaryDirectory() as folder:
        skyd = Skyd(Path(folder))
        try:
            skyd.start()
            with closing(skyd.connect()) as rpc:
                for measure in (delivery, slowdown, live_page, first_screen):
                    measure(skyd, rpc, Path(folder))
        finally:
            skyd.stop()


if __name__ == "__main__":
    main()
