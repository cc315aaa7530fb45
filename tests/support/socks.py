"""A SOCKS 5 proxy on loopback that leads every connection to one port of loopback."""

import contextlib
import select
import socket
import socketserver
import threading


class SocksProxy(socketserver.ThreadingTCPServer):
    daemon_threads = True

    def __init__(self, port):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.port, self.connections = port, 0
        self.address = f"127.0.0.1:{self.server_address[1]}"
        threading.Thread(target=self.serve_forever, args=[0.01], daemon=True).start()

    def close(self):
        self.shutdown()
        self.server_close()


class _Handler(socketserver.BaseRequestHandler):
    def handle(self):
        client = self.request
        client.recv(512)
        client.sendall(b"\x05\x00")
        client.recv(512)
        client.sendall(b"\x05\x00\x00\x01" + bytes(6))
        self.server.connections += 1
        with socket.create_connection(("127.0.0.1", self.server.port)) as server, contextlib.suppress(OSError):
            other = {client: server, server: client}
            while data := (ready := select.select(list(other), [], [])[0][0]).recv(65536):
                other[ready].sendall(data)
