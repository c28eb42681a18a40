"""Work for a second processor, while the first loads the code of init or join. None of it changes the machine."""

import os

from joinctl.config.layout import Layout
from joinctl.host import commands


def begin(words: list[str]) -> None:
    """`words` start with init or join. They are not parsed yet, so this is a guess, and a wrong one only costs time."""
    if {"phase", "-h", "--help"} & {*words}:
        return
    commands.start_ahead("kubelet", "--version")
    if not os.path.lexists(Layout().kubeconfig("kubelet")):
        from joinctl.pki import keys

        is_control_plane = words[0] == "init" or "--control-plane" in words
        keys.make_ahead("RSA-2048", keys.NEEDED_BY[words[0]] if is_control_plane else 1)
