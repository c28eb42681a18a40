"""A user without privileges, in a sandbox that has no container runtime, no kubelet and no systemd."""

import json
import os
import shlex
import stat
import sys
from pathlib import Path

from lab import binaries
from lab.cache import CHECKOUT
from lab.process import wait_for

NOBODY = 65534
HOME = "/var/lib/home"
COMPONENTS = ("etcd", "kube-apiserver", "kube-controller-manager", "kube-scheduler")


class User:
    """Its home is HOME in the sandbox, and `bin` in there has the four binaries. PATH has none of them."""

    def __init__(self, box):
        self.box = box
        programs = {name: binaries.kubernetes(box.version) / name for name in (*COMPONENTS[1:], "kubectl")}
        programs["etcd"] = binaries.etcd() / "etcd"
        self.path("bin").mkdir(parents=True)
        for name, program in programs.items():
            self.path(f"bin/{name}").symlink_to(program)
        if os.geteuid() == 0:
            os.chown(self.path(""), NOBODY, NOBODY)
            needed = [CHECKOUT, sys.prefix, sys.base_prefix, *(program.parent for program in programs.values())]
            self._open_ways_to([Path(path).resolve() for path in needed])
            drop = ["setpriv", f"--reuid={NOBODY}", f"--regid={NOBODY}", "--clear-groups", "--no-new-privs"]
        else:  # The sandbox's root is already this user, and only has to stop looking like root.
            drop = ["unshare", f"--map-user={NOBODY}", f"--map-group={NOBODY}"]
        self._as = [*drop, "env", f"--chdir={HOME}", f"HOME={HOME}", "PATH=/nowhere", f"PYTHONPATH={CHECKOUT}"]
        self._joinctl = [*self._as, sys.executable, "-m", "joinctl"]

    def _open_ways_to(self, needed):
        """Python may be below a folder such as /root. In the sandbox alone, an open one with just that covers it."""
        closed = {folder for path in needed for folder in path.parents if not folder.stat().st_mode & stat.S_IXOTH}
        script = ["umask 022"]
        for index, folder in enumerate(each for each in closed if closed.isdisjoint(each.parents)):
            for path in (path for path in needed if path.is_relative_to(folder)):
                view = shlex.quote(f"/run/open{index}/{path.relative_to(folder)}")
                script += [f"mkdir -p {view}", f"mount -n --rbind {shlex.quote(str(path))} {view}"]
            if self.box.root.is_relative_to(folder):
                script.append(f"mkdir -p {shlex.quote(f'/run/open{index}/{self.box.root.relative_to(folder)}')}")
            script.append(f"mount -n --rbind /run/open{index} {shlex.quote(str(folder))}")
        self.box.run("sh", "-ec", "\n".join(script))

    def path(self, name):
        return self.box.path(f"{HOME}/{name}")

    def write(self, name, text):
        path = self.path(name)
        for folder in reversed([folder for folder in path.parents if not folder.exists()]):
            folder.mkdir()
            self._give(folder)
        path.write_text(text)
        self._give(path)

    def _give(self, path):
        if os.geteuid() == 0:
            os.chown(path, NOBODY, NOBODY)

    def joinctl(self, *words, **options):
        return self.box.run(*self._joinctl, *words, **options)

    def init(self, data_dir, *words, **options):
        return self.joinctl("init", "--disable-agent", "--data-dir", data_dir, "--bin-dir", "bin", *words, **options)

    def start(self, *words, log):
        return self.box.start(*self._joinctl, *words, log=log)

    def kubectl(self, data_dir, *words, **options):
        return self.box.run(*self._as, f"{HOME}/bin/kubectl", f"--kubeconfig={data_dir}/admin.conf", *words, **options)

    def get(self, data_dir, *words):
        return json.loads(self.kubectl(data_dir, "get", *words, "-o", "json").stdout)

    def create(self, data_dir, body):
        """A pod is refused until the controller manager has made its service account."""
        wait_for(f"a {body['kind']}", lambda: self.kubectl(data_dir, "apply", "-f-", input=json.dumps(body)))

    def command_lines(self, text):
        """The sandbox's processes that have `text` in their command line, by ID."""
        script = 'for p in /proc/[0-9]*; do echo "${p#/proc/} $(tr "\\0\\n" "  " <$p/cmdline)"; done'
        rows = [line.partition(" ") for line in self.box.run("sh", "-c", script).stdout.splitlines()]
        return {int(pid): line for pid, _, line in rows if text in line}

    def components(self, data_dir):
        """Each running component's ID."""
        found = {Path(line.split()[0]).name: pid for pid, line in self.command_lines(f"{HOME}/{data_dir}/").items()}
        return {name: pid for name, pid in found.items() if name in COMPONENTS}

    def kill(self, pid, signal):
        self.box.run("sh", "-c", f"kill -s {signal} {int(pid)}")
