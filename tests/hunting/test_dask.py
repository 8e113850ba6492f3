"""Against a real Dask cluster on the loopback interface, with two worker processes."""

import os

from distributed import Client, LocalCluster


def test_a_cluster_gives_the_alerts_of_one_process_though_a_worker_dies(office, process, tmp_path):
    def die_once_midway():
        from flowsieve.api import hunt_cluster

        whole = hunt_cluster.summarise_share

        def cut_short(*arguments):
            for summary in whole(*arguments):
                if not (tmp_path / "died").exists():
                    (tmp_path / "died").touch()
                    os.kill(os.getpid(), 9)
                yield summary

        hunt_cluster.summarise_share = cut_short

    options = {
        "host": "127.0.0.1",
        "dashboard_address": None,
        "scheduler_kwargs": {"dashboard_address": "127.0.0.1:0"},
    }
    command = ("hunt", office, "--format", "jsonl", "--min-severity", "low")
    with LocalCluster(n_workers=2, threads_per_worker=1, **options) as cluster:
        with Client(cluster) as client:
            client.run(die_once_midway)
        spread = process(*command, "--dask", cluster.scheduler_address)
    assert spread.status == 0, spread.err
    assert (tmp_path / "died").exists()
    assert spread.out.count("\n") > 5
    assert spread.out == process(*command).out
