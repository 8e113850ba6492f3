"""The plain Polars and scikit-learn way to do each command's work on a labelled Zeek log.

As a process: ``python -m benchmarks.command_peers COMMAND LOG OUTPUT``. Each imports only what it
needs. None checks its input, adds window features, looks for leaks or explains itself.
"""

import pickle
import sys
from base64 import b64encode
from hashlib import sha1
from itertools import takewhile
from pathlib import Path
from socket import inet_aton
from struct import pack

import polars as pl

CATEGORIES = ("proto", "service", "conn_state")
NUMBERS = (
    *("id.resp_p", "duration", "orig_bytes", "resp_bytes"),
    *("orig_pkts", "orig_ip_bytes", "resp_pkts", "resp_ip_bytes"),
)


def scan(log):
    with Path(log).open() as file:
        header = list(takewhile(lambda line: line.startswith("#"), file))
    names = next(line for line in header if line.startswith("#fields")).split()[1:]
    options = {"separator": "\t", "quote_char": None, "null_values": "-", "comment_prefix": "#"}
    return pl.scan_csv(log, has_header=False, new_columns=names, **options)


def matrix(log):
    table = scan(log).select(
        pl.col(NUMBERS).fill_null(0).log1p(),
        pl.col(CATEGORIES).hash() % 255,
        pl.col("label").str.to_lowercase() != "benign",
    )
    table = table.collect()
    return table.drop("label").cast(pl.Float32).to_numpy(), table["label"].to_numpy()


def boosted_trees():
    from sklearn.ensemble import HistGradientBoostingClassifier

    return HistGradientBoostingClassifier(random_state=0)


def inspect(log, _):
    table = pl.read_csv(log) if str(log).endswith(".csv") else scan(log).collect()
    label = next(column for column in table if column.name.lower() == "label")
    table.describe(), table.select(pl.all().n_unique()), label.value_counts()
    return len(table)


def train(log, model):
    """Trees for the known attacks and a forest for new ones, as `auto` has two parts."""
    from sklearn.ensemble import IsolationForest

    X, attack = matrix(log)
    parts = boosted_trees().fit(X, attack), IsolationForest(random_state=0).fit(X[~attack])
    Path(model).write_bytes(pickle.dumps(parts))


def evaluate(log, model):
    from joblib import parallel_config
    from sklearn.metrics import confusion_matrix, roc_auc_score

    trees, forest = pickle.loads(Path(model).read_bytes())
    X, attack = matrix(log)
    with parallel_config("threading", n_jobs=-1):
        score = trees.predict_proba(X)[:, 1].clip(-forest.score_samples(X) - 0.2)
    confusion_matrix(attack, score > 0.5)
    return roc_auc_score(attack, score)


def select(log, _):
    from sklearn.feature_selection import mutual_info_classif

    gains = mutual_info_classif(*matrix(log), random_state=0, n_jobs=-1)
    return (*NUMBERS, *CATEGORIES)[gains.argmax()]


def compare(log, _):
    """With the tuning that `compare` gives a baseline: six settings, on at most 8,000 rows."""
    from sklearn.model_selection import GridSearchCV, ShuffleSplit, cross_val_score

    X, attack = matrix(log)
    share = min(1, 8_000 / (len(X) * 2 / 3)) * 0.999
    split = ShuffleSplit(1, train_size=0.7 * share, test_size=0.3 * share, random_state=0)
    grid = {"max_leaf_nodes": [15, 31, 63], "min_samples_leaf": [5, 20]}
    return cross_val_score(GridSearchCV(boosted_trees(), grid, cv=split), X, attack, cv=3).mean()


def community_id(protocol, source, source_port, target, target_port):
    """For TCP and UDP over IPv4, which is all that the simulated logs hold."""
    low, high = sorted([(inet_aton(source), source_port), (inet_aton(target), target_port)])
    ports = pack("!BxHH", 6 if protocol == "tcp" else 17, low[1], high[1])
    return "1:" + b64encode(sha1(bytes(2) + low[0] + high[0] + ports).digest()).decode()


def extract(log, output):
    table = scan(log).collect()
    flows = table.select("proto", "id.orig_h", "id.orig_p", "id.resp_h", "id.resp_p")
    ids = pl.Series([community_id(*flow) for flow in flows.iter_rows()])
    table.with_columns(community_id=ids).write_parquet(output)


if __name__ == "__main__":
    globals()[sys.argv[1]](*sys.argv[2:])
