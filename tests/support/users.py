"""Users without rights. They need no account: the kernel knows only numbers."""
import shutil

from support.faultctl import Faultctl
from support.paths import FAULTCTL

ALICE, BOB = 61001, 61002


def as_user(uid, gid=None, groups=()):
    return ["setpriv", f"--reuid={uid}", f"--regid={gid or uid}",
            f"--groups={','.join(map(str, groups))}" if groups else "--clear-groups"]


def faultctl_of(user, daemon, folder):
    """A Faultctl for the command prefix `user`. It runs a copy: the build folder may be closed to others."""
    copy = folder / FAULTCTL.name
    if not copy.exists():
        shutil.copy(FAULTCTL, copy)
    return Faultctl(daemon.socket, command=[*user, copy])
