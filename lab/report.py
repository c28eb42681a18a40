"""What a person would look at first when something has gone wrong in a node."""

from lab.node import Node

_SCRIPT = """
    exec 2>&1
    echo '-- failed units'; systemctl --failed --no-legend
    echo '-- kubelet'; journalctl --no-pager --output=cat --unit=kubelet --lines=25
    for log in /var/log/pods/*/*/*.log /var/log/cloud-init-output.log; do
      [ ! -s "$log" ] || { echo "-- $log"; tail -n 8 "$log"; }
    done
"""


def report(node: Node) -> str:
    if not node.is_running:
        return "stopped"
    return "\n".join(line[:300] for line in node.run("sh", "-c", _SCRIPT, check=False, timeout=20).stdout.splitlines())
