"""A rehearsal's forecasts in words."""

from collections.abc import Mapping

from surefoot.artifacts.progress import duration, size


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
            + f" and {size(jobs * (cost['artifact_bytes'] + cost['resume_bytes']))} of disk"
        )
    seconds = sum(cost["jobs"] * cost["seconds"] for cost in costs.values())
    return [*lines, f"in all, about {duration(seconds)} of jobs"]
