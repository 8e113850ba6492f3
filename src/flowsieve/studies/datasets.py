"""The public data sets: where they are found, and how they are fetched."""

import hashlib
import os
import zipfile
from dataclasses import dataclass
from io import BytesIO
from pathlib import Path
from urllib.parse import quote

import pooch

from flowsieve.records.errors import InputError
from flowsieve.runtime.files import write_whole
from flowsieve.runtime.progress import announce

ORIGIN = "https://raw.githubusercontent.com"
MAX_MEMBER_BYTES = 2**27
"""Several times the largest zipped file, so that a wrong download cannot fill the memory."""
_UNCHECKED = "flowsieve has not confirmed terms with the publisher; check them before other use."


@dataclass(frozen=True)
class PublicFile:
    name: str
    source: str
    """Repository, commit and path."""
    sha256: str
    zipped: bool = False
    """The source is a zip that holds the file, and the checksum is the file's."""


@dataclass(frozen=True)
class DataSet:
    about: str
    credit: str
    terms: str
    files: tuple[PublicFile, ...]
    """The training file, then the test file if there is one."""


DATA_SETS = {
    "kdd99": DataSet(
        "KDD Cup 1999: the 10% training file and the corrected test file",
        "UCI KDD Archive, from DARPA 1998 (MIT Lincoln Laboratory)",
        f"Published for research. {_UNCHECKED}",
        (
            PublicFile(
                "kddcup.data_10_percent.gz",
                "YeweiYuan/R-project1/d891d9efda8e043cc64e03e52dd4c249bded74db/"
                "kddcup.data_10_percent.gz",
                "8045aca0d84e70e622d1148d7df782496f6333bf6eb979a1b0837c42a9fd9561",
            ),
            PublicFile(
                "corrected.gz",
                "potash/brf-example/cb1486bbec7069eec30474bce4bf9478e867e9d2/data/corrected.gz",
                "74f0daef49b242badc09f2adbd457dea6a45b4f77177efbd11216d333651044b",
            ),
        ),
    ),
    "nsl-kdd": DataSet(
        "NSL-KDD: KDDTrain+ and KDDTest+",
        "Tavallaee, Bagheri, Lu and Ghorbani, 2009",
        f"Published for research. {_UNCHECKED}",
        (
            PublicFile(
                "KDDTrain+.txt",
                "hakimben13000/ML-NSL-KDD/ce8b19150c1415fdf2e9882786bac936fbd8a756/KDDTrain.zip",
                "1b86d2f957b33082081bba410fe129b475efebcc13c9014c3f447c8271aadf95",
                zipped=True,
            ),
            PublicFile(
                "KDDTest+.txt",
                "defcom17/NSL_KDD/27bbbdf5c5cccf9970b8b6037a0f19dc09c5a0a9/KDDTest+.txt",
                "fa46b0935342616aa83b7c2578db355b6a7aaabbc492248172c7a1e8b7ab8f84",
            ),
        ),
    ),
    "adfa-ld": DataSet(
        "ADFA-LD: traces of Linux system calls",
        "Creech and Hu, 2013",
        f"Understood to be for academic use. {_UNCHECKED}",
        (
            PublicFile(
                "ADFA-LD.zip",
                "verazuo/a-labelled-version-of-the-ADFA-LD-dataset/"
                "68bedf561f7b7abe9954a3ddc22dbf24c0d42372/ADFA-LD.zip",
                "58d625470749344843a7f730b0875ce9b8769f6fa48f18dc4a92bd07c342ead5",
            ),
        ),
    ),
    "kyoto": DataSet(
        "Kyoto 2006+: the day 2006-11-01",
        "Song et al., 2011",
        f"Published for research. {_UNCHECKED}",
        (
            PublicFile(
                "20061101.txt",
                "PaulLesur/beepbeep_mmt_demo/be38152bb7519a2124fc027155320397de038fe1/"
                "data/2006/11/20061101.txt",
                "0ac55e2be843084a99264d57f338cc28a3419d714c73f0bb40ed9a1a530ee723",
            ),
        ),
    ),
}
PAPER_DATA = {
    "ehk-svm": ("kyoto",),
    "perceptron-kernel": ("kdd99", "adfa-ld"),
    "rules-svm": ("kdd99",),
    "som-network": ("nsl-kdd",),
    "delete-one": ("kdd99",),
}
"""The papers that `reproduce` knows, and the data sets that each of them used."""


def data_set(name: str) -> DataSet:
    if name not in DATA_SETS:
        raise InputError(f'There is no data set "{name}". Choose from {", ".join(DATA_SETS)}.')
    return DATA_SETS[name]


def cache_folder() -> Path:
    return Path(os.environ.get("FLOWSIEVE_CACHE") or pooch.os_cache("flowsieve"))


def find(name: str, file: PublicFile) -> Path | None:
    """A copy in FLOWSIEVE_DATA or in the download cache, plain or gzipped."""
    folders = [Path(os.environ["FLOWSIEVE_DATA"])] if os.environ.get("FLOWSIEVE_DATA") else []
    places = (
        folder / inside / f"{file.name}{suffix}"
        for folder in (*folders, cache_folder())
        for inside in (name, "")
        for suffix in ("", ".gz")
    )
    return next((place for place in places if place.is_file()), None)


def locate(name: str) -> list[Path]:
    """The data set's files, training file first. Never downloads."""
    found = [find(name, file) for file in data_set(name).files]
    if None in found:
        raise InputError(
            f"The {name} data set is not on this machine. Run `flowsieve data {name}`, set "
            "FLOWSIEVE_DATA to the folder that holds it, or give your own file with --data."
        )
    return [path for path in found if path]


def download(name: str) -> list[Path]:
    """The data set's files, fetching those that are not here yet."""
    return [find(name, file) or _fetch(name, file) for file in data_set(name).files]


def _fetch(name: str, file: PublicFile) -> Path:
    target = cache_folder() / name / file.name
    url = f"{os.environ.get('FLOWSIEVE_MIRROR') or ORIGIN}/{quote(file.source)}"
    by_hand = f"Get {file.name} from {url} and put it in {target.parent}."
    announce(f"Downloading {file.name}")
    try:
        pooch.HTTPDownloader(timeout=30)(url, fetched := BytesIO(), None)
        content = _member(fetched, file.name) if file.zipped else fetched.getvalue()
    except (OSError, zipfile.BadZipFile) as error:
        problem = type(error).__name__
        raise InputError(f"Could not download {name} ({problem}). {by_hand}") from error
    if hashlib.sha256(content).hexdigest() != file.sha256:
        raise InputError(
            f"The download of {file.name} has the wrong checksum and was discarded. {by_hand}"
        )
    target.parent.mkdir(parents=True, exist_ok=True)
    with write_whole(target) as stream:
        stream.write(content)
    return target


def _member(archive: BytesIO, name: str) -> bytes:
    with zipfile.ZipFile(archive) as opened:
        inside = [entry for entry in opened.namelist() if Path(entry).name == name]
        return opened.open(inside[0]).read(MAX_MEMBER_BYTES) if inside else b""
