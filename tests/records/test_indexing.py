import numpy as np
import pytest
from sklearn.model_selection import cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.tree import DecisionTreeClassifier

import flowsieve as fs
from tests.features.windows.test_stream import connections


def test_scikit_learn_can_cut_folds_from_records():
    is_attack = np.arange(60) % 2
    records = connections(np.arange(60), duration=0.5 * is_attack)
    pipeline = make_pipeline(fs.RecordEncoder(), DecisionTreeClassifier(random_state=0))
    assert cross_val_score(pipeline, records, is_attack, cv=3).tolist() == [1, 1, 1]


@pytest.mark.parametrize("key", ["duration", 0])
def test_columns_and_single_rows_are_refused(key):
    with pytest.raises(TypeError, match="`table`"):
        connections([1, 2])[key]
