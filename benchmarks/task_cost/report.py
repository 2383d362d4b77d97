"""Measurements as Markdown tables and a chart."""

import collections
import statistics

from arms import ARMS

BASELINE = "no lineage"


class Results:
    def __init__(self, rows):
        self._samples = collections.defaultdict(list)
        for row in rows:
            for measure in row.keys() - {"repeat", "arm", "work"}:
                self._samples[row["arm"], row["work"], measure] += row[measure]
            self._samples[row["arm"], row["work"], "median_cpu"] += row["cpu"]

    def has(self, arm, work):
        return (arm, work, "cpu") in self._samples

    def whole(self, arm, work, measure="cpu"):
        """A machine's neighbours only ever add time, so of times it is the lowest decile."""
        samples = sorted(self._samples.get((arm, work, measure), [0]))
        is_time = measure in ("cpu", "delay", "end_delay")
        return samples[len(samples) // 10] if is_time else statistics.median(samples)

    def added(self, arm, work, measure="cpu"):
        return self.whole(arm, work, measure) - self.whole(BASELINE, work, measure)


_TABLES = {
    "A forked SQL task": [
        ("CPU", "sql", "cpu", 1000, 0),
        ("Median CPU", "sql", "median_cpu", 1000, 0),
        ("Start delay", "sql", "delay", 1000, 0),
        ("End delay", "sql", "end_delay", 1000, 0),
        ("Task's MB", "sql", "memory", 1, 1),
        ("Parent's MB", "sql", "parent_memory", 1, 0),
        ("Queries", "sql", "queries", 1, 0),
        ("Requests", "sql", "requests", 1, 1),
        ("KB sent", "sql", "sent", 0.001, 1),
    ],
    "Other tasks": [
        ("No-op CPU", "no_op", "cpu", 1000, 0),
        ("psycopg2 CPU", "library", "cpu", 1000, 0),
        ("psycopg2 tables seen", "library", "seen", 1, 0),
        ("Cold CPU", "cold", "cpu", 1000, 0),
        ("Cold median CPU", "cold", "median_cpu", 1000, 0),
        ("Cold start delay", "cold", "delay", 1000, 0),
        ("Cold end delay", "cold", "end_delay", 1000, 0),
    ],
}


def _markdown(heading, rows):
    lines = [heading, ["---"] * len(heading), *rows]
    return "\n".join("| " + " | ".join(line) + " |" for line in lines)


def table(results):
    def cell(arm, work, measure, scale, digits):
        if not results.has(arm, work):
            return ""
        if measure == "seen":
            return "yes" if results.whole(arm, work, measure) >= 1 else "no"
        if arm == BASELINE:
            return f"{results.whole(arm, work, measure) * scale:.{digits}f}"
        return f"{results.added(arm, work, measure) * scale:+.{digits}f}"

    def one_table(name, columns):
        rows = [[arm, *(cell(arm, *column[1:]) for column in columns)] for arm in ARMS]
        heading = [name, *(column[0] for column in columns)]
        return _markdown(heading, [row for row in rows if any(row[1:])])

    measured = [entry for entry in _TABLES.items() if results.has(BASELINE, entry[1][0][1])]
    imports = (
        f"{tool} {results.whole(tool, 'import') * 1000:.0f} ms"
        for tool in ("ours", "provider", "datahub")
    )
    stored = results.whole("ours, local", "sql", "stored") / 1000
    return (
        "\n\n".join(one_table(*entry) for entry in measured)
        + f"\n\nImporting the plugin: {', '.join(imports)}. "
        + f"A SQL task's two events: {stored:.1f} KB."
    )


def title(setup):
    version, _, executor = setup.partition("-")
    return f"Airflow {version} with {executor.title() or 'Local'}Executor"


def chart(results_by_setup, path):
    from matplotlib.figure import Figure

    figure = Figure(figsize=(13, 3.2), layout="constrained")
    figure.suptitle("CPU that lineage adds to a small SQL task, in milliseconds")
    panels = figure.subplots(1, len(results_by_setup), sharex=True, squeeze=False)[0]
    for axes, (setup, results) in zip(panels, results_by_setup.items(), strict=True):
        arms = [a for a in ARMS if a != BASELINE and results.has(a, "sql")]
        colours = ["#1f6feb" if arm.startswith("ours") else "#8b949e" for arm in arms]
        bars = axes.barh(arms, [results.added(arm, "sql") * 1000 for arm in arms], color=colours)
        axes.bar_label(bars, fmt="%.0f", padding=3)
        axes.set_title(title(setup).replace(" with ", "\n"))
        axes.invert_yaxis()
        axes.margins(x=0.12)
        axes.spines[["top", "right"]].set_visible(False)
    figure.savefig(path, dpi=100)
