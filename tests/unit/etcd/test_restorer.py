"""Finding the program that restores, on a runtime that is as strict as CRI-O's packages."""

import tempfile
from concurrent.futures import ThreadPoolExecutor

import pytest

from joinctl.errors import JoinctlError
from joinctl.host import rpc
from joinctl.host.cri import Runtime
from joinctl.host.cri_wire import CRI
from joinctl.host.one_off import OneOff
from joinctl.phases.etcd import restorer

grpc = rpc.grpc
OWN, STAND_IN = "mirror.test:5000/etcd:3.6.4-0", "mirror.test:5000/etcd:3.6.5-0"
# The names and numbers of cri-api.
_MESSAGES = {
    "ImageSpec": {"image": (1, "string"), "user_specified_image": (18, "string")},
    "ContainerConfig": {"image": (2, "ImageSpec"), "command": (3, "*string")},
    "CreateContainerRequest": {"config": (2, "ContainerConfig")},
}
CREATE = rpc.Protocol("runtime.v1", _MESSAGES, {}).classes["CreateContainerRequest"]


class CriO(grpc.GenericRpcHandler):
    """`statuses` has, for an image's program, how each of its runs ends."""

    def __init__(self, statuses):
        self.statuses, self.status = statuses, 0

    def service(self, call):
        return grpc.unary_unary_rpc_method_handler(lambda *given: self.answer(call.method.rpartition("/")[2], *given))

    def answer(self, method, request, context):
        if method == "CreateContainer":
            config = CREATE.FromString(request).config
            if config.image.user_specified_image != config.image.image:
                context.abort(grpc.StatusCode.UNKNOWN, "user specified image not specified")
            if not (runs := self.statuses.get((config.image.image, config.command[0]))):
                context.abort(grpc.StatusCode.UNKNOWN, f"executable file `{config.command[0]}` not found in $PATH")
            self.status = runs.pop(0)
        answers = {
            "CreateContainer": CRI.classes["Id"](id="1"),
            "ListContainers": CRI.classes["Containers"](containers=[{"id": "1", "state": 2}]),
            "ContainerStatus": CRI.classes["ContainerStatus"](status={"exit_code": self.status}),
        }
        return answers.get(method, CRI.classes["Empty"]()).SerializeToString()


def find(tmp_path, statuses, image=OWN):
    pulled = []
    with tempfile.TemporaryDirectory() as folder:  # tmp_path can be too long for a socket.
        server = grpc.server(ThreadPoolExecutor(2), [CriO(statuses)])
        server.add_insecure_port(socket := f"unix://{folder}/cri.sock")
        server.start()
        try:
            found = restorer.find(OneOff(Runtime(socket), image, "systemd", tmp_path), pulled.extend)
        finally:
            server.stop(0).wait()
    return found.runner.image, found.program, pulled


def test_the_members_own_image_is_used_if_it_can_restore(tmp_path):
    assert find(tmp_path, {(OWN, "etcdctl"): [0]}) == (OWN, "etcdctl", [])


def test_a_try_that_the_kubelet_has_ended_is_repeated(tmp_path):
    assert find(tmp_path, {(OWN, "etcdutl"): [137, 0]}) == (OWN, "etcdutl", [])


def test_an_image_of_the_same_repository_and_series_stands_in(tmp_path):
    assert find(tmp_path, {(OWN, "etcdctl"): [1], (STAND_IN, "etcdutl"): [0]}) == (STAND_IN, "etcdutl", [STAND_IN])


@pytest.mark.parametrize("image", [OWN, "mirror.test:5000/etcd:vendor"])
def test_without_any_such_program_it_refuses(tmp_path, image):
    with pytest.raises(JoinctlError, match=f"{image} has no program that restores"):
        find(tmp_path, {}, image)
