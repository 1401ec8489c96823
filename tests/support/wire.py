"""A TCP relay on loopback, between an operator and the API server, that can go silent."""

import socket
import threading
from contextlib import suppress

import yaml


class Wire:
    def __init__(self, cluster, kubeconfig):
        self._upstream = ("127.0.0.1", int(cluster.url.rpartition(":")[2]))
        self._listener = socket.create_server(("127.0.0.1", 0))
        self._sockets, self._muted = [], set()
        #: While true, nothing gets through, and nothing is closed either.
        self.silent = False
        settings = yaml.safe_load(kubeconfig.read_text())
        settings["clusters"][0]["cluster"]["server"] = f"https://127.0.0.1:{self._listener.getsockname()[1]}"
        self.kubeconfig = kubeconfig.with_suffix(f".{self._listener.getsockname()[1]}")
        self.kubeconfig.write_text(yaml.safe_dump(settings))
        threading.Thread(target=self._accept, daemon=True).start()

    def mute_open_connections(self):
        self._muted.update(self._sockets)

    def cut(self):
        for each in self._sockets:
            with suppress(OSError):
                each.shutdown(socket.SHUT_RDWR)

    def _accept(self):
        with suppress(OSError):
            while True:
                client, _ = self._listener.accept()
                try:
                    server = socket.create_connection(self._upstream)
                except OSError:
                    client.close()
                    continue
                self._sockets += [client, server]
                for pair in ((client, server), (server, client)):
                    threading.Thread(target=self._pump, args=pair, daemon=True).start()

    def _pump(self, source, sink):
        with suppress(OSError):
            while data := source.recv(65536):
                if self.silent:
                    self._muted.update((source, sink))
                if source not in self._muted:
                    sink.sendall(data)
        if source not in self._muted:
            with suppress(OSError):
                sink.shutdown(socket.SHUT_RDWR)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self._listener.shutdown(socket.SHUT_RDWR)
        self.cut()
        for each in (self._listener, *self._sockets):
            each.close()
