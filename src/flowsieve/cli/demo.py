from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from flowsieve.cli import options as shared
from flowsieve.cli.outputs import make_folder

ALERTS_SHOWN = 4


def demo(
    *,
    out: Annotated[Path, Parameter(help="The folder for the logs, model and report.")] = Path(
        "flowsieve-demo"
    ),
    seed: shared.Seed = 0,
    threads: shared.Threads = None,
) -> None:
    """Train, evaluate and detect on simulated traffic, with no download.

    Example: flowsieve demo --out my-demo
    """
    make_folder(out)
    with shared.working(threads):
        from flowsieve.runtime.progress import announce
        from flowsieve.studies.demo import run_demo
        from flowsieve.views import terminal
        from flowsieve.views.alerts import alert_lines

        run = run_demo(out, seed)
        announce("Writing the report")
        report = out / "report.html"
        shared.write_report([run.evaluation, run.detection, run.training], report, run.logs)

    console = terminal.make_console()
    console.print("All of this traffic is simulated: two days of a small office.\n", style="bold")
    console.print(f"Day 1. {run.training.finding}\n\nDay 2. {run.evaluation.finding}\n")
    terminal.show_exhibit(run.evaluation.exhibits["attacks"], console)
    console.print(f"{run.detection.finding} The worst:\n")
    console.print("\n".join(alert_lines(run.detection["alerts"][:ALERTS_SHOWN])), soft_wrap=True)
    console.print(
        f"\nThe report is {report}; the logs and the model are beside it.\n"
        "Next, your own Zeek, Suricata or pcap traffic, which needs no labels:\n"
        "  flowsieve train conn.log -o site.model\n"
        "  flowsieve detect site.model later-conn.log",
        soft_wrap=True,
    )
