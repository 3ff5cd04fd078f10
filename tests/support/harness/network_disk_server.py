"""Serves a folder through FUSE, with the faults of NFS. Debian's own Python runs it.

usage: network_disk_server.py BACKING MOUNT CONTROL

While CONTROL/stall exists, every call waits. Each line of CONTROL/hidden is the name of a process
and a pattern of paths that it does not see. Each such refusal adds a line to CONTROL/refused.
"""

import errno
import fnmatch
import os
import sys
import time
from pathlib import Path

import fusepy

BACKING, MOUNT, CONTROL = map(Path, sys.argv[1:])
FIELDS = ["st_mode", "st_nlink", "st_uid", "st_gid", "st_size", "st_atime", "st_mtime", "st_ctime"]


def real(path: str) -> str:
    return f"{BACKING}{path}"


def is_hidden(path: str) -> bool:
    for line in (CONTROL / "hidden").read_text().splitlines():
        name, pattern = line.split()
        asker = Path(f"/proc/{fusepy.fuse_get_context()[2]}/comm")
        if fnmatch.fnmatch(path, pattern) and fnmatch.fnmatch(asker.read_text().strip(), name):
            with (CONTROL / "refused").open("a") as refused:
                print(path, file=refused)
            return True
    return False


def give_to_caller(path: str) -> None:
    os.lchown(real(path), *fusepy.fuse_get_context()[:2])


class Disk(fusepy.Operations):
    def __call__(self, operation, *arguments):
        while (CONTROL / "stall").exists():
            time.sleep(0.02)
        return super().__call__(operation, *arguments)

    def getattr(self, path, handle=None):
        if handle is None and is_hidden(path):
            raise fusepy.FuseOSError(errno.ENOENT)
        about = os.lstat(real(path)) if handle is None else os.fstat(handle)
        return {name: getattr(about, name) for name in FIELDS}

    def readdir(self, path, handle):
        names = os.listdir(real(path))
        return [".", "..", *(name for name in names if not is_hidden(os.path.join(path, name)))]

    def mkdir(self, path, mode):
        os.mkdir(real(path), mode)
        give_to_caller(path)

    def create(self, path, mode, info=None):
        handle = os.open(real(path), os.O_RDWR | os.O_CREAT, mode)
        give_to_caller(path)
        return handle

    def open(self, path, flags):
        return os.open(real(path), flags)

    def read(self, path, size, offset, handle):
        return os.pread(handle, size, offset)

    def write(self, path, data, offset, handle):
        return os.pwrite(handle, data, offset)

    def release(self, path, handle):
        os.close(handle)

    def truncate(self, path, length, handle=None):
        os.truncate(real(path), length)

    def rename(self, old, new):
        os.rename(real(old), real(new))

    def link(self, new, old):
        os.link(real(old), real(new))

    def unlink(self, path):
        os.unlink(real(path))

    def rmdir(self, path):
        os.rmdir(real(path))

    def chmod(self, path, mode):
        os.chmod(real(path), mode)

    def utimens(self, path, times=None):
        os.utime(real(path), times)


uncached = {"attr_timeout": 0, "entry_timeout": 0, "negative_timeout": 0}
fusepy.FUSE(Disk(), str(MOUNT), foreground=True, allow_other=True, big_writes=True, **uncached)
