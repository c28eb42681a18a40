"""How init reaches its new cluster."""

from dataclasses import dataclass
from pathlib import Path

from joinctl.cluster.api import Api, Forbidden, path_of
from joinctl.cluster.objects import ApiObjects
from joinctl.config import kubeconfig
from joinctl.config.layout import Layout
from joinctl.engine.changes import Changes
from joinctl.engine.waiting import NotYet, until
from joinctl.manifests.health import local_access
from joinctl.manifests.reading import pod_in
from joinctl.objects import rbac
from joinctl.phases.common.run import once


@dataclass
class Admin:
    layout: Layout
    changes: Changes
    kubeconfig: Path | None
    timeout: float

    def local(self, name: str) -> Api:
        """This machine's own API server, if it runs one: a load balancer may not be ready for it yet."""
        file, read = self.layout.kubeconfig(name), self.changes.read
        access = kubeconfig.parse(self.changes.need(file, f"kubeconfig {name}"), str(file), read)
        pod = pod_in(self.layout.manifest("kube-apiserver"), read)
        return Api(local_access(access, pod) if pod else access, timeout=self.timeout, direct=bool(pod))

    @once
    def api(self) -> Api:
        """admin.conf has no rights until its group is bound, which only super-admin.conf may do."""
        if self.kubeconfig:
            return Api.from_file(self.kubeconfig, timeout=self.timeout)
        admin, binding = self.local("admin"), rbac.cluster_admins()

        def is_bound() -> bool:
            try:
                admin.get(path_of(binding))
            except Forbidden:
                return False
            return True

        def effective() -> None:
            if not is_bound():
                raise NotYet("admin.conf does not have its rights yet", code="Forbidden")

        if not self.changes.unless_dry_run(is_bound):
            ApiObjects(self.changes, lambda: self.local("super-admin")).apply([binding], keep=True)
            self.changes.unless_dry_run(lambda: until(effective, timeout=self.timeout, interval=0.02))
        return admin
