"""`show-join-command`: what to run next."""

from joinctl.cluster import join_commands
from joinctl.cluster.discovery import pins_of
from joinctl.engine.graph import Selection
from joinctl.phases.init.components import Components
from joinctl.phases.init.uploads import Uploads

_WITHHELD = "WITHHELD"


def show(uploads: Uploads, components: Components, selection: Selection) -> None:
    """A token that this run made up but did not store is of no use, so none is shown for it."""
    options, url, ca = uploads.options, uploads.plan.cp.shared_url, uploads.ca
    known = "bootstrap-token" in selection.chosen or any(token.token for token in uploads.asked.bootstrap_tokens[:1])
    token = uploads.tokens[0].token if known and options.print_token else _WITHHELD
    commands = {"worker": join_commands.worker(url, token, ca)}
    uploaded = options.upload_certs and "upload-certs" not in selection.skipped
    if uploads.settings.configuration.control_plane_endpoint:
        key = (uploads.certificate_key if options.print_certificate_key else _WITHHELD) if uploaded else ""
        commands["controlPlane"] = join_commands.control_plane(url, token, ca, key)
    uploads.report.text = components.summary(commands, uploaded)
    uploads.report.result |= {"endpoint": url, "caCertHashes": pins_of(ca)}
    uploads.report.secrets["joinCommands"] = commands
