"""oar.ray on a real cluster."""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest

from support.networks import arithmetic

pytestmark = pytest.mark.ray

# The cluster gets a network of its own that has only loopback, so its ports are open to no one.
ISOLATED = [
    "unshare",
    "--map-root-user",
    "--net",
    "sh",
    "-c",
    'ip link set lo up && exec "$@"',
    "-",
]


def test_a_cluster_gives_every_row_though_a_worker_is_killed():
    if subprocess.run([*ISOLATED, "true"]).returncode:
        pytest.skip("this system gives users no network namespaces")
    with tempfile.TemporaryDirectory() as home:  # short, since it holds sockets
        # Without this file, Ray asks the metadata services of the clouds where it is running.
        Path(home, "ray_bootstrap_config.yaml").write_text("provider: {type: local}")
        settings = {
            "HOME": home,
            "RAY_TMPDIR": home,
            "RAY_USAGE_STATS_ENABLED": "0",
            "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",  # on any system, this means loopback only
        }
        job = [sys.executable, Path(__file__).with_name("ray_job.py"), arithmetic().save(home)]
        subprocess.run([*ISOLATED, *job], env=os.environ | settings, check=True, timeout=300)
