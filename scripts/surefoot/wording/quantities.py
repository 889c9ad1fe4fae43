"""Times, sizes and forecasts in words."""

from collections.abc import Mapping


def duration(seconds: float) -> str:
    if seconds < 100:
        return f"{seconds:.0f} s"
    if seconds < 100 * 60:
        return f"{seconds / 60:.1f} min"
    return f"{seconds / 3600:.1f} h"


def size(count: float) -> str:
    if count < 1e6:
        return f"{count / 1000:.0f} kB"
    return f"{count / 1e9:.1f} GB" if count >= 1e9 else f"{count / 1e6:.0f} MB"


def forecast_lines(costs: Mapping[str, Mapping[str, float]]) -> list[str]:
    """Returns a line for each step, and a last one for them all."""
    lines = []
    for name, cost in costs.items():
        jobs, gpu = cost["jobs"], cost["gpu_bytes"]
        lines.append(
            f"{name} will take about {duration(cost['seconds'])}"
            + (f" in each of {jobs} jobs" if jobs > 1 else "")
            + f", {size(cost['memory_bytes'])} of memory"
            + (f", {size(gpu)} on each GPU" if gpu else "")
            + f" and {size(cost['artifact_bytes'] + cost['resume_bytes'])} of disk"
        )
    seconds = sum(cost["jobs"] * cost["seconds"] for cost in costs.values())
    return [*lines, f"in all, about {duration(seconds)} of jobs"]
