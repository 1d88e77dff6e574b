"""What this machine has to spare, within the limits that a container or a batch system has set."""

import os
import shutil
import subprocess
from contextlib import suppress
from functools import cache
from pathlib import Path

_OWN_GROUPS, _GROUPS = Path("/proc/self/cgroup"), Path("/sys/fs/cgroup")
# By controller, which version 2 leaves unnamed: the files of a group's limit and use, and its count of cached files.
_MEMORY = {
    "": ("memory.max", "memory.current", "inactive_file"),
    "memory": ("memory.limit_in_bytes", "memory.usage_in_bytes", "total_inactive_file"),
}


def cores() -> int:
    """Those that this process may run on, and no more than its quota of CPU time."""
    from joblib import cpu_count

    return cpu_count()


def own_memory() -> int:
    import psutil

    return psutil.Process().memory_info().rss


def free_memory() -> int:
    """In bytes: the least that the machine and the control groups around this process have left."""
    import psutil

    free = [psutil.virtual_memory().available]
    for line in _OWN_GROUPS.read_text().splitlines() if _OWN_GROUPS.exists() else ():
        _, controller, own = line.split(":", 2)
        if controller in _MEMORY:
            group = Path(own.lstrip("/"))
            for folder in (group, *group.parents):
                with suppress(OSError, ValueError):  # it has no limit
                    free.append(_left_in(_GROUPS / controller / folder, *_MEMORY[controller]))
    return max(0, min(free))


def _left_in(group: Path, limit: str, used: str, cached: str) -> int:
    counts = dict(line.split() for line in (group / "memory.stat").read_text().splitlines())
    return int((group / limit).read_text()) - int((group / used).read_text()) + int(counts.get(cached, 0))


def gpus() -> list[str]:
    """The NVIDIA GPUs that this process may use, as CUDA_VISIBLE_DEVICES names them. No backend is started."""
    visible = os.environ.get("CUDA_VISIBLE_DEVICES")
    if visible is None:
        return [str(number) for number in range(_installed_gpus())]
    return [name.strip() for name in visible.split(",") if name.strip() not in ("", "-1")]


@cache
def _installed_gpus() -> int:
    if not shutil.which("nvidia-smi"):
        return 0
    listed = subprocess.run(["nvidia-smi", "--list-gpus"], capture_output=True, text=True, check=False).stdout
    return sum(line.startswith("GPU ") for line in listed.splitlines())
