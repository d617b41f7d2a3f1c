"""What becomes of each RapidMiner operator. Every default in these tables is RapidMiner's."""

from oddflow.processes.rapidminer.mapping.extension import EXTENSION
from oddflow.processes.rapidminer.mapping.studio import STUDIO
from oddflow.processes.rapidminer.translation import Rule


def rule_for(kind: str) -> Rule | None:
    """A class is known without its prefix, and one with a long name by its abbreviation."""
    extension, _, name = kind.rpartition(":")
    if extension == "anomalydetection":
        return EXTENSION.get(name.rpartition("(")[2].removesuffix(")"))
    return STUDIO.get(kind) or STUDIO.get(name if extension in ("blending", "concurrency") else "")
