"""What `data` shows."""

from flowsieve.studies.datasets import DATA_SETS, cache_folder, find
from flowsieve.views.exhibit import Exhibit, columns_of
from flowsieve.views.result import Result


def catalogue() -> Result:
    columns = columns_of(
        {"name": name, "here": all(find(name, file) for file in each.files)}
        | {"what": each.about, "credit": each.credit}
        for name, each in DATA_SETS.items()
    )
    finding = f"`flowsieve data NAME` prints a set's terms and downloads it to {cache_folder()}."
    return Result("Public data", finding, {}, [Exhibit("data", "Public data sets", columns)])
