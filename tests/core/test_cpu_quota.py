"""A container's CPU quota, read from imitations of the files that Linux shows."""

import math

import pytest

from gramian._core import cores

DISK = "22 1 8:1 / / rw,relatime shared:1 - ext4 /dev/sda1 rw"
V2 = "30 22 0:26 {} /sys/fs/cgroup rw,nosuid shared:4 - cgroup2 cgroup2 rw,nsdelegate"
V1 = "31 22 0:27 {} /sys/fs/cgroup/cpu,cpuacct ro - cgroup cgroup rw,cpu,cpuacct"
CPUSET = "32 22 0:28 / /sys/fs/cgroup/cpuset ro - cgroup cgroup rw,cpuset"


def version_1(folder, quota):
    stem = f"cpu,cpuacct/{folder}/cpu.cfs"
    return {f"{stem}_quota_us": quota, f"{stem}_period_us": 100000}


# The mounts, the process's groups, the files under /sys/fs/cgroup, and the quota.
MACHINES = {
    "no control groups": ([], "", {}, None),
    "2, no limit": ([V2.format("/")], "0::/", {"cpu.max": "max 100000"}, None),
    "2, own namespace": ([V2.format("/")], "0::/", {"cpu.max": "75000 50000"}, 1.5),
    "2, a tighter ancestor": (
        [V2.format("/")],
        "0::/pods/a:b/job",
        {
            "pods/cpu.max": "max 100000",
            "pods/a:b/cpu.max": "200000 100000",
            "pods/a:b/job/cpu.max": "400000 100000",
            "pods/other/cpu.max": "1000 100000",
        },
        2,
    ),
    "2, unreadable": ([V2.format("/")], "0::/", {"cpu.max": "50000 0"}, None),
    "1, no limit": ([V1.format("/")], "3:cpu,cpuacct:/", version_1("", -1), None),
    "1, mounted at the group": (
        [V1.format("/docker/f00")],
        "3:cpu,cpuacct:/docker/f00",
        version_1("", 50000),
        0.5,
    ),
    "1, below the mounted group": (
        [V1.format("/docker/f00")],
        "3:cpu,cpuacct:/docker/f00/job",
        version_1("", 800000) | version_1("job", 300000),
        3,
    ),
    "1 beside 2": (
        [CPUSET, V1.format("/"), V2.format("/")],
        "4:cpuset:/other\n3:cpu,cpuacct:/job\n0::/",
        version_1("other", 1000) | version_1("job", 250000),
        2.5,
    ),
}


@pytest.mark.parametrize("machine", MACHINES)
def test_the_tightest_quota_is_found(machine, tmp_path):
    mounts, groups, limits, expected = MACHINES[machine]
    files = {"proc/self/mountinfo": "\n".join([DISK, *mounts]), "proc/self/cgroup": groups}
    files |= {f"sys/fs/cgroup/{path}": text for path, text in limits.items()}
    for path, text in files.items():
        (tmp_path / path).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / path).write_text(f"{text}\n", newline="\n")
    assert cores.cpu_quota(str(tmp_path)) == expected


def test_a_system_without_the_files_has_no_quota(tmp_path):
    assert cores.cpu_quota(str(tmp_path)) is None


def test_the_default_is_within_this_machines_quota():
    assert 1 <= cores.default_threads() <= math.ceil(cores.cpu_quota() or 1e9)
