"""Runs a program so that it can open no port: `python -m evalkeeper.sandbox.no_ports PROGRAM ARGS`.

Argo CD's controller serves its metrics on every interface, has no option against that, and exits if it cannot. Under
this seccomp filter `listen` reports success and does nothing, and `accept4` never has a caller. For Linux on x86-64.
"""

import ctypes
import errno
import os
import struct
import sys

_LOAD_SYSCALL, _JUMP_IF_EQUAL, _RETURN = 0x20, 0x15, 0x06
_LISTEN, _ACCEPT4 = 50, 288
_ANSWER_WITH_ERRNO, _ALLOW = 0x0005_0000, 0x7FFF_0000
_SET_NO_NEW_PRIVS, _SET_SECCOMP, _FILTER_MODE = 38, 22, 2

#: Each BPF instruction has an operation, how many instructions to skip if true and if false, and an operand.
_FILTER = (
    (_LOAD_SYSCALL, 0, 0, 0),
    (_JUMP_IF_EQUAL, 0, 1, _LISTEN),
    (_RETURN, 0, 0, _ANSWER_WITH_ERRNO | 0),
    (_JUMP_IF_EQUAL, 0, 1, _ACCEPT4),
    (_RETURN, 0, 0, _ANSWER_WITH_ERRNO | errno.EAGAIN),
    (_RETURN, 0, 0, _ALLOW),
)

if __name__ == "__main__":
    instructions = ctypes.create_string_buffer(b"".join(struct.pack("HBBI", *each) for each in _FILTER))
    program = struct.pack("HP", len(_FILTER), ctypes.addressof(instructions))
    prctl = ctypes.CDLL(None, use_errno=True).prctl
    if prctl(_SET_NO_NEW_PRIVS, 1, 0, 0, 0) or prctl(_SET_SECCOMP, _FILTER_MODE, program, 0, 0):
        sys.exit(f"cannot set a seccomp filter: {os.strerror(ctypes.get_errno())}")
    os.execv(sys.argv[1], sys.argv[1:])
