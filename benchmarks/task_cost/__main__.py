"""What lineage costs a task, beside the peers, on real schedulers: `make bench`."""

import argparse
import json
import os
import subprocess

import arms
import report

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--airflow", nargs="+", default=arms.SETUPS, choices=arms.SETUPS)
parser.add_argument("--repeats", type=int, default=3)
parser.add_argument("--tasks", type=int, default=10, help="the length of each chain")
parser.add_argument("--only", nargs="+", choices=arms.ARMS, help="these arms alone")
parser.add_argument("--report-only", action="store_true", help="use the last run's measurements")
options = parser.parse_args()

results = {}
for setup in options.airflow:
    output = arms.prefix(setup, "results.json")
    if not options.report_only:
        arms.install(setup)
        order = {name: getattr(options, name) for name in ("repeats", "tasks", "only")}
        helpers = [arms.ROOT / "tests" / name for name in ("support", "delivery")]
        subprocess.run(
            [
                arms.prefix(setup, "ours") / "bin" / "python",
                arms.ROOT / "benchmarks" / "task_cost" / "measure.py",
                json.dumps({"setup": setup, "output": str(output), **order}),
            ],
            env=os.environ | {"PYTHONPATH": os.pathsep.join(map(str, helpers))},
            check=True,
        )
    results[setup] = report.Results(json.loads(output.read_text()))
    print(f"\n### {report.title(setup)}\n\n{report.table(results[setup])}")
if not options.only:
    report.chart(results, arms.ROOT / "docs" / "images" / "task-cost.png")
