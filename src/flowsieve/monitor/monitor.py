"""The names that the demo uses, until it takes `alerting.monitor.Monitor`."""

from flowsieve.alerting import monitor
from flowsieve.views.detection import detection_result


class Monitor(monitor.Monitor):
    watch = monitor.Monitor.add
    result = detection_result
