"""A real PostgreSQL on loopback, with a password."""

import itertools
import os
import pwd
import secrets
import shutil
import signal
import subprocess
import tempfile
from pathlib import Path
from unittest.mock import patch

import psycopg

from evalkeeper.sandbox.binaries import conda_programs
from evalkeeper.sandbox.processes import free_port
from support.platform_server import until

VERSION = "18.6"


def postgres_programs():
    """PostgreSQL refuses to run as root, and cannot be moved once installed. So root's goes where all can read."""
    umask = os.umask(0o022)
    try:
        with patch.dict(os.environ, {"XDG_CACHE_HOME": "/var/cache"} if os.geteuid() == 0 else {}):
            return conda_programs(f"postgresql-{VERSION}", [f"postgresql=={VERSION}"])
    finally:
        os.umask(umask)


class Postgres:
    def __init__(self):
        self.password = secrets.token_hex(12)
        self.port = free_port()
        self._numbers = itertools.count()
        self._process = None

    def __enter__(self):
        self._bin = postgres_programs()
        # Not under pytest's folder, which only its owner may enter.
        self._folder = Path(tempfile.mkdtemp(prefix="evalkeeper-postgres-"))
        try:
            self._create()
            self.start()
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_):
        self.stop()
        shutil.rmtree(self._folder)

    def _create(self):
        self._as = {"cwd": self._folder, "env": {"PATH": os.defpath, "TZ": "GMT"}}
        (self._folder / "password").write_text(self.password)
        if os.geteuid() == 0:
            nobody = pwd.getpwnam("nobody")
            for path in (self._folder, *self._folder.rglob("*")):
                os.lchown(path, nobody.pw_uid, nobody.pw_gid)
            self._as |= {"user": nobody.pw_uid, "group": nobody.pw_gid, "extra_groups": []}
        options = "-D data -U evalkeeper --pwfile=password -A scram-sha-256 -E UTF8 --no-locale --no-sync"
        done = subprocess.run([self._bin / "initdb", *options.split()], capture_output=True, text=True, **self._as)
        assert done.returncode == 0, done.stderr

    def start(self):
        options = f"-D data -h 127.0.0.1 -p {self.port} --unix_socket_directories= --fsync=off"
        with (self._folder / "log").open("a") as log:
            self._process = subprocess.Popen([self._bin / "postgres", *options.split()], stderr=log, **self._as)
        until(self._answers, "PostgreSQL to start")

    def stop(self):
        """Without waiting for its clients."""
        if self._process:
            self._process.send_signal(signal.SIGINT)
            self._process.wait(60)

    def new_database(self):
        """The URL of an empty one."""
        name = f"platform{next(self._numbers)}"
        with psycopg.connect(self._url("postgres"), autocommit=True) as db:
            db.execute(f"CREATE DATABASE {name}")
        return self._url(name)

    def _url(self, name):
        return f"postgresql://evalkeeper:{self.password}@127.0.0.1:{self.port}/{name}"

    def _answers(self):
        assert self._process.poll() is None, (self._folder / "log").read_text()
        try:
            psycopg.connect(self._url("postgres")).close()
        except psycopg.OperationalError:
            return False
        return True
