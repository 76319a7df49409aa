"""Runs one Ray node that talks to nothing but loopback: `ray_node.py head|worker PORT FOLDER`.

It is started as `ray.cluster_utils` starts one, but in a process of its own, and with no API server.
Even with the dashboard and usage reports off, that server asks cloud metadata addresses where it
runs, and tells usage-stats.ray.io that reports are off.
"""

import signal
import sys
from unittest import mock

from ray._private.node import Node
from ray._private.parameter import RayParams

role, port, folder = sys.argv[1:]
is_head = role == "head"
place = (
    {"gcs_server_port": int(port), "temp_dir": folder} if is_head else {"gcs_address": f"127.0.0.1:{port}"}
)
parameters = RayParams(
    node_ip_address="127.0.0.1",
    num_cpus=2,
    num_gpus=0,
    resources={"TPU": 0},  # A TPU's type is asked of a metadata address too.
    object_store_memory=80_000_000,
    plasma_directory=folder,
    include_dashboard=False,
    include_log_monitor=False,
    no_monitor=True,
    min_worker_port=0,
    max_worker_port=0,
    dashboard_agent_listen_port=0,
    **place,
)
with mock.patch.object(Node, "start_api_server"):
    node = Node(parameters, head=is_head)
print("ready", flush=True)
signal.pause()
