from dataclasses import replace

from flowsieve.cli import options as shared
from flowsieve.cli.outputs import check_paths


def evaluate(
    model: shared.ModelFile,
    files: shared.Files,
    /,
    *,
    false_alarms: shared.FalseAlarms = None,
    threads: shared.Threads = None,
    reading: shared.Reading = shared.Reading(),
    showing: shared.Showing = shared.Showing(),
) -> None:
    """Score a detector against labels.

    Labels are read as they were in training, and columns keep their roles, unless --label,
    --normal or --role says otherwise.

    Example: flowsieve evaluate kdd.model KDDTest+.txt --report kdd.html
    """
    check_paths([model, *files], report=showing.report)
    with shared.working(threads):
        from flowsieve.api.detector import load

        detector = load(model)
        if false_alarms is not None:
            detector = detector.with_false_alarms(false_alarms)
        options = detector.read_options(reading.options())
        batches = replace(reading, normal=options.normal).stream(
            files, detector.family, columns=options.columns, roles=options.roles
        )
        result = detector.evaluate(batches)
    showing.show(result, [model, *files])
