"""Bringing the contents of an older model file up to the current format."""

from typing import Any


def migrated(data: Any, version: int) -> Any:
    """`data` is as `record.encode` gives it."""
    return _from_format_1(data) if version == 1 else data


def _from_format_1(data: Any) -> Any:
    """Format 1 kept a threshold in a model around the detector, or as the Gaussian's epsilon."""
    if isinstance(data, list):
        return list(map(_from_format_1, data))
    if not isinstance(data, dict) or "fields" not in data:
        return data
    fields = {name: _from_format_1(value) for name, value in data["fields"].items()}
    if data.get("kind") in ("gaussian_detector", "gaussian_detector.multivariate"):
        fields["threshold"] = -fields.pop("log_epsilon")
    if data.get("kind") == "generate_outlier_flag":
        data, threshold = fields["detector"], fields["threshold"]
        fields = data["fields"] | {"threshold": threshold}
        if data["kind"].startswith("gaussian_detector"):
            fields["f1"] = None  # it was that of the epsilon which this threshold replaces
    return data | {"fields": fields}
