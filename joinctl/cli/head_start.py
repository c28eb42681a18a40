"""Work for a second processor, while the first loads the code of init or join. None of it changes the machine."""

import os

from joinctl.config.layout import Layout
from joinctl.host import commands


def begin(words: list[str]) -> None:
    """`words` start with init or join. They are not parsed yet, so this is a guess, and a wrong one only costs time."""
    if {"phase", "-h", "--help"} & {*words}:
        return
    commands.start_ahead("kubelet", "--version")
    if (words[0] == "init" or "--control-plane" in words) and not os.path.lexists(Layout().kubeconfig("admin")):
        from joinctl.pki import keys

        keys.make_ahead("RSA-2048", keys.NEEDED_BY[words[0]])
