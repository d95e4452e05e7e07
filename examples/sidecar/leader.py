#!/usr/bin/env python3
"""Works only while it leads. Usage: leader.py URL TOKEN_FILE ELECTION"""

import json
import sys
import time
import urllib.request
from http.client import HTTPException, HTTPResponse
from pathlib import Path

URL, TOKEN_FILE, ELECTION = sys.argv[1:]
HEADERS = {"Authorization": f"Bearer {Path(TOKEN_FILE).read_text().strip()}"}
DIRECT = urllib.request.build_opener(urllib.request.ProxyHandler({}))


def work(token: int) -> None:
    """One step of your work. It must take less than the grace."""
    print(f"working with token {token}", flush=True)


def now_ms() -> float:
    return time.clock_gettime(time.CLOCK_BOOTTIME) * 1000  # it counts a suspend too


def call(method: str, path: str) -> HTTPResponse:
    request = urllib.request.Request(URL + path, method=method, headers=HEADERS)
    response: HTTPResponse = DIRECT.open(request, timeout=15)
    return response


def lead_once() -> None:
    with call("POST", f"/v1/elections/{ELECTION}/campaign") as stream:
        elected = next(e for e in map(json.loads, stream) if e["event"] == "elected")
        campaign = f"/v1/campaigns/{elected['campaign']}"
        try:
            while True:
                sent = now_ms()  # a grant counts from here, however late it arrives
                grant = json.load(call("POST", f"{campaign}/ping"))
                left = sent + grant["valid_ms"] - now_ms()
                if grant["stop"] or left <= elected["grace_ms"]:
                    return
                work(elected["token"])
                time.sleep(elected["ping_ms"] / 1000)
        finally:
            call("DELETE", campaign).close()  # only now that the work has stopped


while True:
    try:
        lead_once()
    except (OSError, HTTPException, StopIteration) as error:
        print(f"not leading: {error!r}", file=sys.stderr)
        time.sleep(0.5)
