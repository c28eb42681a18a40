"""A configuration's documents in the newest API version."""

from joinctl.config.kinds import CLUSTER, INIT, JOIN, RESET, Json
from joinctl.config.load import Configuration
from joinctl.config.write import document


def migrated(configuration: Configuration) -> list[Json]:
    """The result means what the original did, on any machine. Other kinds of document are kept as they are."""
    init, join = configuration.init, configuration.join
    written = {INIT: document(init), CLUSTER: document(configuration.cluster), JOIN: document(join)}
    written[RESET] = document(configuration.reset)
    # For these two, saying nothing differs from stating kubeadm's default.
    for kind, settings in ((INIT, init), (JOIN, join)):
        if settings.timeouts.discovery is None:
            del written[kind]["timeouts"]["discovery"]
        if settings.node_registration.image_pull_serial is None:
            del written[kind]["nodeRegistration"]["imagePullSerial"]
    # A v1beta3 ClusterConfiguration's timeout may have called for an InitConfiguration that the file lacks.
    ours = [value for kind, value in written.items() if kind in configuration.origins.documents]
    return [*ours, *filter(None, (configuration.kubelet, configuration.proxy)), *configuration.others]
