"""Runs the proxy against an origin of its own on the loopback address: check.py PROGRAM"""

import re
import socket
import subprocess
import sys
import threading
import time
import unittest
from collections import Counter
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from http.client import HTTPConnection
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

CACHE_CONTROL = {
    "/fresh": "public, Max-Age=3600",
    "/brief": "max-age=1",
    "/stale": "max-age=0, stale-while-revalidate=3600",
    "/secret": "max-age=3600, no-store",
}


class Origin(ThreadingHTTPServer):
    """A page's body is the number of times that it has been asked for."""

    def __init__(self) -> None:
        super().__init__(("127.0.0.1", 0), OriginHandler)
        self.calls: Counter[str] = Counter()
        self.status = 200
        self.may_answer = threading.Event()
        self.may_answer.set()


class OriginHandler(BaseHTTPRequestHandler):
    server: Origin

    def do_GET(self) -> None:
        self.server.calls[self.path] += 1
        body = str(self.server.calls[self.path]).encode()
        self.server.may_answer.wait()
        self.send_response(self.server.status)
        self.send_header("Cache-Control", CACHE_CONTROL[self.path])
        self.send_header("Set-Cookie", "visitor=1")
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, format: str, *args: object) -> None:
        pass


def wait_until(reached: Callable[[], bool]) -> None:
    while not reached():
        time.sleep(0.01)


class ProxyTest(unittest.TestCase):
    def setUp(self) -> None:
        self.origin = self.enterContext(Origin())
        threading.Thread(target=self.origin.serve_forever, args=[0.01], daemon=True).start()
        self.addCleanup(self.origin.shutdown)
        command = [*sys.argv[1:], "0", "127.0.0.1", str(self.origin.server_port)]
        self.proxy = self.enterContext(subprocess.Popen(command, stdout=subprocess.PIPE, text=True))
        assert self.proxy.stdout is not None
        self.port = int(self.proxy.stdout.readline().rpartition(":")[2])

    def tearDown(self) -> None:
        self.proxy.terminate()
        self.assertEqual(self.proxy.wait(), 0)

    def get(self, target: str) -> str:
        connection = HTTPConnection("127.0.0.1", self.port)
        connection.request("GET", target, headers={"Connection": "close"})
        with connection.getresponse() as response:
            self.assertIsNone(response.getheader("Set-Cookie"))
            return response.read().decode() if response.status == 200 else f"{response.status}!"

    def metric(self, name: str) -> int:
        return int(re.findall(rf"^arcline_cache_{name}\S* (\d+)", self.get("/metrics"), re.M)[0])

    def test_clients_share_one_call_and_then_the_cached_page(self) -> None:
        self.origin.may_answer.clear()
        with ThreadPoolExecutor(8) as clients:
            answers = clients.map(self.get, ["/fresh"] * 8)
            wait_until(lambda: self.metric("joined_loads") == 7)
            self.origin.may_answer.set()
            self.assertEqual([*answers, self.get("/fresh")], ["1"] * 9)

    def test_a_page_is_fetched_again_after_its_max_age(self) -> None:
        self.assertEqual(self.get("/brief"), "1")
        time.sleep(1)
        self.assertEqual(self.get("/brief"), "2")

    def test_no_store_is_obeyed(self) -> None:
        self.assertEqual([self.get("/secret"), self.get("/secret")], ["1", "2"])

    def test_a_stale_page_is_served_while_one_call_revalidates_it(self) -> None:
        self.get("/stale")
        self.origin.may_answer.clear()
        self.assertEqual([self.get("/stale") for _ in range(3)], ["1"] * 3)
        self.origin.may_answer.set()
        wait_until(lambda: self.metric("loads_in_flight") == 0)
        self.assertEqual(self.origin.calls["/stale"], 2)
        self.assertEqual(self.get("/stale"), "2")

    def test_an_error_leaves_a_stale_page_and_is_otherwise_a_bad_gateway(self) -> None:
        self.get("/stale")
        self.origin.status = 503
        self.get("/stale")
        wait_until(lambda: self.metric("load_errors") == 1)
        self.assertEqual([self.get("/stale"), self.get("/fresh")], ["1", "502!"])

    def test_it_stops_cleanly_with_a_load_in_flight(self) -> None:
        self.origin.may_answer.clear()
        with socket.create_connection(("127.0.0.1", self.port)) as client:
            client.sendall(b"GET /fresh HTTP/1.1\r\n\r\n")
            wait_until(lambda: self.origin.calls["/fresh"] == 1)
            self.proxy.terminate()
            self.assertEqual(client.recv(1), b"")
            self.assertEqual(self.proxy.wait(), 0)


if __name__ == "__main__":
    unittest.main(argv=sys.argv[:1])
