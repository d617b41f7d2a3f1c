"""Short names for the ports of RapidMiner's operators, which spell the same thing in many ways."""

import re

_PORTS = {
    "exa": "example set|example set input|example set output|exampleSet|table input|table output"
    "|clustered set|unlabelled data|labelled data|merged set|input|output|through|join|scored"
    "|outlier|training|training set|clustered data",
    "clu": "cluster model|flat|hierarchical",
    "mod": "model|preprocessing model",
    "per": "performance|performance vector",
    "original": "original set|ori",
    "unmatched": "unmatched example set",
    "roc": "roc set",
}
_SHORT_PORTS = {long.lower(): short for short, names in _PORTS.items() for long in names.split("|")}


def port_name(theirs: str) -> str:
    return _SHORT_PORTS.get(theirs.lower()) or re.sub(r"\W", "_", theirs[:40].lower()) or "exa"
