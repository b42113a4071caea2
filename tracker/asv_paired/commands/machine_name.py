"""Whether a machine goes by its host name, as in asv, or by its hardware."""

import os
import re

from .. import asv_compat
from ..machine import describe_machine
from ..project import Project


def goes_by_hardware(project: Project, given: str | None) -> bool:
    """`given` is the name of --machine. A host that has stored results keeps its name."""
    if project.settings.machine_name != "auto":
        return project.settings.machine_name == "hardware"
    if given:
        return given == describe_machine()["machine"]
    host = asv_compat.host_name()
    described = asv_compat.load_machine(host)
    if (described and described["machine"] != host) or (project.results / host).is_dir():
        return False
    return _is_passing(host, bool(described))


def _is_passing(host: str, is_described: bool) -> bool:
    """Whether the host name is temporary. `is_described` means that `asv machine` knows it."""
    is_container = re.fullmatch(r"[0-9a-f]{12}", host)  # Docker's and Podman's default
    if is_container or os.environ.get("RUNNER_ENVIRONMENT") == "github-hosted":
        return True  # On such hosts, `asv machine --yes` describes each new one anew.
    is_ci = any(os.environ.get(name, "").lower() in ("true", "1") for name in ("CI", "TF_BUILD"))
    return not is_described and (is_ci or "KUBERNETES_SERVICE_HOST" in os.environ)
