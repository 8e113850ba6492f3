"""How well does your own classifier catch attacks that it was never shown?

    flowsieve demo
    python own_method.py flowsieve-demo/simulated-day1.log

Any file whose labels name two or more kinds of attack will do.
"""

import sys

from sklearn.pipeline import make_pipeline
from sklearn.tree import DecisionTreeClassifier

import flowsieve as fs

mine = make_pipeline(fs.GainRatioSelector(10), DecisionTreeClassifier(max_depth=8))
result = fs.compare(fs.read(sys.argv[1:]), {"auto": "auto", "mine": mine}, leave_out="attack")

for entry in result.results:
    for fold in entry["folds"]:
        print(
            f"{entry['method']} without {fold['fold']}: caught {fold['detection_rate']:.1%}, "
            f"with {fold['false_alarm_rate']:.2%} false alarms"
        )
