"""A sweep on a real two-node Ray cluster on loopback, whose worker node is killed midway."""

import os
from pathlib import Path

os.environ |= {"RAY_USAGE_STATS_ENABLED": "0", "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0", "RAY_worker_niceness": "0"}
os.environ |= {"HOME": str(Path.cwd())}  # where Ray keeps its token
os.environ |= {"RAY_health_check_period_ms": "500", "RAY_health_check_initial_delay_ms": "0"}

from ray.cluster_utils import Cluster

import harness

NODE = {"num_cpus": 1, "node_ip_address": "127.0.0.1", "object_store_memory": 100 * 2**20}
# The nodes start in an empty folder, and so cannot see the sweep's files by their relative paths.
for folder in ("nodes", "driver"):
    Path(folder).mkdir()
os.chdir("nodes")
cluster = Cluster(initialize_head=True, head_node_args=NODE | {"include_dashboard": False})
try:
    worker, killed_at = cluster.add_node(**NODE), []
    os.chdir("../driver")
    Path("kitchen.txt").write_text("XXPXXX\nO 1 2O\nXDXXSX")
    Path("mine.py").write_text("from harness_agents.bcd import BCD\nclass Mine(BCD): pass")
    Path("sweep.toml").write_text(
        'agents = "mine.py:Mine"\nlayouts = "kitchen.txt"\nseeds = 3\nepisodes = 30\n'
        'partner = "random"\ntrain_partner = "scripted"\nsettings = {steps = 400_000}'
    )

    def kill_the_worker_node(progress):
        if progress.steps and not killed_at:
            killed_at.append(progress.steps / progress.total_steps)
            cluster.remove_node(worker, allow_graceful=False)

    remote = harness.sweep(
        "sweep.toml", out="remote", ray=cluster.address, trust_code=True, progress=kill_the_worker_node
    )
    assert not remote.failures, remote.failures
    matrix = harness.crossplay(*remote.runs, "scripted", layout="kitchen.txt", ray=cluster.address, cache=False)
finally:
    cluster.shutdown()

local = harness.sweep("sweep.toml", out="local", workers=1, trust_code=True)
assert killed_at[0] < 0.7
assert remote.runs[0].result == local.runs[0].result
for pattern in ("*.safetensors", "metrics.jsonl"):
    theirs, ours = ([path.read_bytes() for path in sorted(Path(out).rglob(pattern))] for out in ("remote", "local"))
    assert theirs == ours
    assert len(ours) == 3
assert matrix.scores == harness.crossplay(*local.runs, "scripted", layout="kitchen.txt", cache=False).scores
print("same results after losing a node")
