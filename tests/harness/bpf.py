"""Loads the tests' own BPF programs. It pins nothing, so they go when this process ends."""
import ctypes
import os
import subprocess
from pathlib import Path

CHECKOUT = Path(__file__).resolve().parents[2]


class Programs:
    def __init__(self, source, names):
        """Compiles `source` into build/ if need be, and attaches the named programs in order."""
        target = Path("build") / source.with_suffix(".o").name
        path = CHECKOUT / target
        if not path.exists() or path.stat().st_mtime < source.stat().st_mtime:
            subprocess.run(["make", "--silent", "-C", CHECKOUT, target], check=True)
        self.source = source
        self.libbpf = ctypes.CDLL("libbpf.so.1", use_errno=True)
        self.object = self._pointer("bpf_object__open", os.fsencode(path))
        self.call("bpf_object__load", self.object)
        for name in names:
            self._pointer("bpf_program__attach", self._pointer(
                "bpf_object__find_program_by_name", self.object, name.encode()))

    def call(self, name, *arguments):
        if (result := getattr(self.libbpf, name)(*arguments)) < 0:
            raise OSError(-result, f"{self.source.name}: {name}: {os.strerror(-result)}")
        return result

    def _pointer(self, name, *arguments):
        function = getattr(self.libbpf, name)
        function.restype = ctypes.c_void_p
        if not (result := function(*arguments)):
            raise OSError(ctypes.get_errno(), f"{self.source.name}: {name} failed")
        return ctypes.c_void_p(result)

    def map(self, name):
        return self.call("bpf_object__find_map_fd_by_name", self.object, name.encode())

    def put(self, map_fd, key, value):
        self.call("bpf_map_update_elem", map_fd, key, value, ctypes.c_uint64(0))
