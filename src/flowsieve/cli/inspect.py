from flowsieve.cli import options as shared
from flowsieve.cli.outputs import check_paths
from flowsieve.runtime.allocators import reuse_freed_memory


def inspect(
    files: shared.Files,
    /,
    *,
    threads: shared.Threads = None,
    reading: shared.Reading = shared.Reading(),
    showing: shared.Showing = shared.Showing(),
) -> None:
    """Show what was read, what is ignored and why, and what looks wrong.

    Example: flowsieve inspect conn.log
    """
    check_paths(files, report=showing.report)
    reuse_freed_memory()
    with shared.working(threads):
        from flowsieve.api import inspection

        result = inspection.inspect(reading.stream(files, windows=None))
    showing.show(result, files)
