"""A TCP proxy on loopback that adds latency without limiting throughput."""

import queue
import socket
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress

from bench.cluster import LOOPBACK

# Bytes with the time at which they are due. Empty bytes end the stream.
Line = queue.SimpleQueue[tuple[float, bytes]]


@contextmanager
def delay_proxy(server_port: int, round_trip: float) -> Iterator[int]:
    """Gives the proxy's port."""
    with socket.create_server((LOOPBACK, 0)) as listener:
        _in_background(_accept, listener, server_port, round_trip / 2)
        try:
            yield listener.getsockname()[1]
        finally:
            listener.shutdown(socket.SHUT_RDWR)


def _in_background(function: Callable[..., None], *arguments: object) -> None:
    threading.Thread(target=function, args=arguments, daemon=True).start()


def _accept(listener: socket.socket, server_port: int, delay: float) -> None:
    with suppress(OSError):
        while True:
            _in_background(_relay, listener.accept()[0], server_port, delay)


def _relay(client: socket.socket, server_port: int, delay: float) -> None:
    time.sleep(2 * delay)  # The TCP handshake of a distant server takes a round trip too.
    with (
        client,
        socket.create_connection((LOOPBACK, server_port)) as server,
        ThreadPoolExecutor(4) as pool,
    ):
        for source, sink in ((client, server), (server, client)):
            sink.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            line = Line()
            pool.submit(_receive, source, line, delay)
            pool.submit(_deliver, line, sink)


def _receive(source: socket.socket, line: Line, delay: float) -> None:
    with suppress(OSError):
        while data := source.recv(1 << 18):
            line.put((time.monotonic() + delay, data))
    line.put((time.monotonic() + delay, b""))


def _deliver(line: Line, sink: socket.socket) -> None:
    with suppress(OSError):
        while True:
            due, data = line.get()
            time.sleep(max(0, due - time.monotonic()))
            if not data:
                sink.shutdown(socket.SHUT_WR)
                return
            sink.sendall(data)
