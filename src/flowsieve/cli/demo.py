from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from flowsieve.cli import options as shared
from flowsieve.cli.outputs import make_folder
from flowsieve.runtime.threads import limit_threads


def demo(
    *,
    out: Annotated[Path, Parameter(help="The folder for the logs, reports and model.")] = Path(
        "flowsieve-demo"
    ),
    seed: shared.Seed = 0,
    threads: shared.Threads = None,
) -> None:
    """Hunt in a simulated office's logs, then train a detector. Downloads nothing.

    Example: flowsieve demo --out my-demo
    """
    make_folder(out)
    if threads:
        limit_threads(threads)
    store = _hunt(out, seed)
    with shared.working(threads):
        from flowsieve.api.demo import train_and_detect
        from flowsieve.views import terminal

        run = train_and_detect(out, seed)
        results = [run.evaluation, run.detection, run.training]
        shared.write_report(results, out / "report.html", run.logs)
    terminal.make_console().print(
        f"A detector, trained on one simulated day and tried on the next. {run.evaluation.finding}"
        f"\n\nOpen {out / 'hunt.html'} for the hunt, and {out / 'report.html'} for the detector."
        f"\nTo judge the alerts in a browser:  flowsieve triage {store}"
        "\nNext, your own Zeek, Suricata, flow logs or captures:  flowsieve hunt LOGS",
        soft_wrap=True,
    )


def _hunt(out: Path, seed: int) -> Path:
    from flowsieve.api.site_hunting import StoreHunt
    from flowsieve.hunting.pipeline import Settings
    from flowsieve.readers.contract import ReadOptions
    from flowsieve.studies.simulated_office import simulate_office
    from flowsieve.views import terminal
    from flowsieve.views.hunt.output import closing_line
    from flowsieve.views.hunt.pages import write_report
    from flowsieve.views.hunt.table import print_alerts

    logs = simulate_office(seed=seed).write(out / "simulated-office")
    # A store that an earlier demo left holds other traffic if its seed was another.
    store = out / ("simulated-store" + f"-{seed}" * bool(seed))
    tally, found = StoreHunt(store, [str(logs)], ReadOptions(), Settings()).once()
    outcome = found.outcome
    summary = closing_line(tally, outcome, "medium", found)
    title, command = "Hunt on simulated traffic", f"flowsieve hunt {logs} --store {store}"
    write_report(out / "hunt.html", outcome.shown, summary, command=command, title=title)
    console = terminal.make_console()
    console.print(f"All of this traffic is simulated.\n$ {command}\n", style="bold", soft_wrap=True)
    print_alerts(outcome.shown, console)
    console.print(f"{summary}\n", soft_wrap=True)
    return store
