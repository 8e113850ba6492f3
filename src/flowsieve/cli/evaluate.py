from dataclasses import replace

from flowsieve.cli import options as shared
from flowsieve.cli.outputs import check_outputs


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

    Labels are read as they were in training, unless --label or --normal says otherwise.

    Example: flowsieve evaluate kdd.model KDDTest+.txt --report kdd.html
    """
    check_outputs([showing.report], [model, *files])
    with shared.working(threads):
        from flowsieve.detector.detector import load
        from flowsieve.records.labels import name_key

        detector = load(model)
        if false_alarms is not None:
            detector = detector.with_false_alarms(false_alarms)
        same_column = name_key(reading.label or "") in ("", name_key(detector.label or ""))
        if not reading.normal and same_column:
            reading = replace(reading, normal=detector.normal)
        batches = reading.stream(files, detector.family, columns=detector.columns)
        result = detector.evaluate(batches)
    showing.show(result, [model, *files])
