"""Running independent fits on a Dask cluster, through joblib."""

import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from joblib import parallel_config

from flowsieve.records.errors import InputError

CONNECT_SECONDS = 5
"""A scheduler that is up answers at once, so a wrong address is told quickly."""


@contextmanager
def on_cluster(address: str | None, shared: Sequence[object] = ()) -> Iterator[Any]:
    """Give a client, and send joblib's work to the scheduler at `address`; with None, neither.

    `shared` names arguments that many fits will take. Large arrays need not be named.
    """
    if address is None:
        yield None
        return
    with _connect(address) as client, warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Sending large graph")
        try:
            client.wait_for_workers(1, timeout=2 * CONNECT_SECONDS)
        except TimeoutError:
            raise InputError(
                f"The Dask scheduler at {address} has no workers. "
                f"Start some with `dask worker {address}`."
            ) from None
        with parallel_config("dask", client=client, scatter=list(shared), n_jobs=-1):
            yield client


def _connect(address: str) -> Any:
    try:
        from distributed import Client
    except ImportError:
        raise InputError('--dask needs the optional extra: pip install ".[dask]"') from None

    class KeepingClient(Client):
        """Leaves shared data with the scheduler, from which each worker gets it once.

        Data that is really scattered lives only on workers, and joblib hangs if they die with it.
        """

        def __init__(self) -> None:
            self.kept: dict[int, tuple[object, Any]] = {}
            super().__init__(address, timeout=CONNECT_SECONDS, set_as_default=False)

        def scatter(self, data: Any, asynchronous: bool = False, **_: Any) -> Any:
            async def later() -> Any:
                return self.keep(data)

            return later() if asynchronous else [self.keep(item) for item in data]

        def keep(self, data: object) -> Any:
            if id(data) not in self.kept:
                self.kept[id(data)] = (data, self.submit(_Constant(data), pure=False))
            return self.kept[id(data)][1]

    try:
        return KeepingClient()
    except (OSError, ValueError) as error:
        raise InputError(
            f"Cannot reach a Dask scheduler at {address}. Start one with `dask scheduler`, and "
            "give its address as tcp://HOST:PORT."
        ) from error


class _Constant:
    """A task that returns its contents, which Dask would otherwise search for other tasks."""

    def __init__(self, contents: object) -> None:
        self.contents = contents

    def __call__(self) -> object:
        return self.contents
