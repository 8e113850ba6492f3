"""Labels as files spell them, to a canonical name and a category."""

import re
import unicodedata
from collections.abc import Collection, Iterable, Mapping
from functools import lru_cache

import numpy as np
import polars as pl

from flowsieve.records.errors import InputError
from flowsieve.records.factors import distinct_values
from flowsieve.records.limits import MAX_LABELS
from flowsieve.records.records import NORMAL

ATTACK = "attack"
"""The name of an attack that has no other."""


def _by_name(groups: Mapping[str, str]) -> dict[str, str]:
    return {name: category for category, names in groups.items() for name in names.split()}


KDD_CATEGORIES = _by_name(
    {
        "dos": "back land neptune pod smurf teardrop apache2 mailbomb processtable udpstorm",
        "probe": "ipsweep nmap portsweep satan mscan saint",
        "r2l": "ftp_write guess_passwd imap multihop phf spy warezclient warezmaster "
        "named sendmail snmpgetattack snmpguess worm xlock xsnoop",
        "u2r": "buffer_overflow loadmodule perl rootkit httptunnel ps sqlattack xterm",
    }
)
CIC_CATEGORIES = _by_name(
    {
        "dos": "dos_goldeneye dos_hulk dos_slowhttptest dos_slowloris",
        "ddos": "ddos ddos_hoic ddos_loic_http ddos_loic_udp",
        "brute_force": "ftp_patator ssh_patator",
        "web_attack": "web_attack_brute_force web_attack_sql_injection web_attack_xss",
    }
)
_OTHER_ATTACKS = (
    "dos probe r2l u2r bot heartbleed infiltration portscan analysis backdoor exploits fuzzers "
    "generic reconnaissance shellcode worms known_attack unknown_attack scan brute_force "
    "adduser hydra_ftp hydra_ssh java_meterpreter meterpreter web_shell botnet malware"
)
# Every spelling below is a `name_key`.
_SPELLINGS = {
    **{
        name.replace("_", ""): name
        for name in (*KDD_CATEGORIES, *CIC_CATEGORIES, *_OTHER_ATTACKS.split())
    },
    **_by_name(
        {
            NORMAL: "normal normaltraffic benign benigntraffic legitimate legit nonattack "
            "noattack notattack nonmalicious notmalicious",
            ATTACK: "attack attacks attacktraffic anomaly anomalous abnormal malicious intrusion",
            "probe": "probing",
            "guess_passwd": "guesspassword",
            "backdoor": "backdoors",
            "infiltration": "infilteration",
            # CSE-CIC-IDS2018's names for the attacks of CIC-IDS2017.
            "dos_goldeneye": "dosattacksgoldeneye",
            "dos_hulk": "dosattackshulk",
            "dos_slowhttptest": "dosattacksslowhttptest",
            "dos_slowloris": "dosattacksslowloris",
            "ddos_hoic": "ddosattackhoic",
            "ddos_loic_http": "ddosattacksloichttp",
            "ddos_loic_udp": "ddosattackloicudp",
            "ftp_patator": "ftpbruteforce",
            "ssh_patator": "sshbruteforce",
            "web_attack_brute_force": "bruteforceweb",
            "web_attack_sql_injection": "sqlinjection",
            "web_attack_xss": "bruteforcexss",
        }
    ),
}
KNOWN_NAMES = frozenset(_SPELLINGS.values())
_UNLABELLED = re.compile(
    "|na|nan|null|empty|background|unknown|unlabelled|unlabeled|notlabelled|notlabeled|nolabel"
    "|needmanuallabel|needslabel|needlabel|unassigned|unclassified|undefined|tbd|todo"
)
_NORMAL_WORD = re.compile("(?<!ab)(?<!non)(?<!not)(?<!il)(normal(?!i[sz])|benign|legit)")
_ATTACK_WORD = re.compile(
    "dos|flood|scan|probing|reconna|recon$|brute|patator|password|inject|xss|spoof|poison|mitm|malware|botnet"
    "|mirai|gafgyt|ransom|backdoor|exploit|exfil|theft|fuzz|fingerprint|cryptomin|trojan|attack"
)
YES_OR_NO = _by_name({NORMAL: "0 false no", ATTACK: "1 true yes"})


class UnclearLabels(InputError):
    """Labels that only `--label` or `--normal` can settle."""


@lru_cache(maxsize=1 << 14)
def name_key(name: str) -> str:
    """What all spellings of a name share: "Port Scan" and "portscan" have one key."""
    return re.sub(r"[\W_]+", "", name.lower())


@lru_cache(maxsize=1 << 12)
def canonical(raw: str | None) -> str | None:
    """A label in its one spelling, or None if it means unlabelled."""
    # The second form is a dash that CIC-IDS2017 lost in one encoding and then in another.
    text = re.sub(r"^b(?=['\"])|ï¿½", " ", (raw or "").strip())
    text = unicodedata.normalize("NFKC", text).lower().replace("−", "-")
    if number := re.fullmatch(r"""[\s'"+]*(-?\d+)(?:[.,]0*)?[\s'"]*""", text):
        return number[1]
    key = name_key(text)
    if _UNLABELLED.fullmatch(key):
        return None
    if key.isdigit():
        return f"{key}_"  # Such as 0.5 or (1): a number, but none of the codes.
    return _SPELLINGS.get(key) or re.sub(r"(?:[^\w&]|_)+", "_", text).strip("_")


def is_cut_short(name: str) -> bool:
    """Whether a canonical name, such as "nor", is no more than the start of a known one."""
    key = name_key(name)
    return key not in _SPELLINGS and any(known.startswith(key) for known in _SPELLINGS)


def speaks_of_normal(name: str) -> bool:
    """Whether a name, such as class_normal or Benign-video, has a word for normal in it."""
    return bool(_NORMAL_WORD.search(name_key(name)))


def speaks_of_attack(name: str) -> bool:
    """Whether a canonical name is a known attack's, or has a word such as flood in it."""
    return name != NORMAL and (name in KNOWN_NAMES or bool(_ATTACK_WORD.search(name_key(name))))


def codes_for(column: str, codes: Mapping[str, str] | None) -> Mapping[str, str] | None:
    """In a column such as is_benign, 1 is hardly an attack, so no number is taken for granted."""
    return {} if speaks_of_normal(column) else codes


def normal_labels(given: str | int | Iterable[str | int] | None) -> tuple[str, ...]:
    """One label, several or none, as `ReadOptions.normal` holds them."""
    if given is None:
        return ()
    if isinstance(given, str) or not isinstance(given, Iterable):
        return (str(given),)
    return tuple(dict.fromkeys(map(str, given)))


def meaning(
    raw: str | None, normal: Collection[str], codes: Mapping[str, str] | None
) -> str | None:
    """NORMAL, an attack's name or None. A number that nothing explains is returned as it is."""
    if any(same_label(raw or "", wanted) for wanted in normal):
        return NORMAL
    name = canonical(raw)
    if name is None:
        return None
    coded = (YES_OR_NO if codes is None else codes).get(name)
    if not normal:
        return coded or name
    if coded and coded != NORMAL:
        return coded
    if coded and (name in YES_OR_NO or _is_number(name)):
        return ATTACK
    return f"{ATTACK}_{name}" if _is_number(name) else name


def read_labels(
    raw: pl.Series,
    file: str,
    *,
    normal: Collection[str] = (),
    names: pl.Series | None = None,
    categories: Mapping[str, str] | None = None,
    codes: Mapping[str, str] | None = None,
    strict: bool = True,
) -> dict[str, pl.Series]:
    """The `label` and `category` of `make_meta`, from a column of labels.

    `names` holds the name of each attack, where `raw` says little more than "attack".
    `categories` maps names to categories, and `codes` numbers to names, in place of 0 for normal
    and 1 for attack. Unless `strict`, a value whose meaning is unclear is read as unlabelled.
    """
    codes = codes_for(raw.name, codes)
    # An empty label may be the one that means normal.
    values, places = _spellings(raw.cast(pl.String).fill_null("") if normal else raw, file, strict)
    labels = [None if value is None else meaning(value, normal, codes) for value in values]
    unclear = {v for v, name in zip(values, labels, strict=True) if v and _is_number(name or "")}
    if unclear and strict:
        raise UnclearLabels(
            f'{file}: it is unclear whether the label "{min(unclear)[:40]}" in {raw.name} is '
            "normal or an attack. Give the normal value with --normal, or another column with "
            "--label."
        )
    labels = [None if _is_number(name or "") else name for name in labels]
    if names is not None:
        values, name_places = _spellings(names, file, strict)
        attacks = list(map(canonical, values))
        is_named = _are_attacks(labels).take(places) & _are_attacks(attacks).take(name_places)
        places, labels = np.where(is_named, len(labels) + name_places, places), labels + attacks
    label = category = pl.Series(labels, dtype=pl.String).gather(places)
    if categories:
        grouped = [name and categories.get(name, name) for name in labels]
        category = pl.Series(grouped, dtype=pl.String).gather(places)
    return {"label": label, "category": category}


def _spellings(column: pl.Series, file: str, strict: bool) -> tuple[list[str | None], np.ndarray]:
    """The distinct values, and each row's place among them. Too many count as no labels."""
    values, places = distinct_values(column.cast(pl.String))
    if values.count() <= MAX_LABELS:
        return values.to_list(), places.to_numpy()
    if strict:
        raise UnclearLabels(
            f"{file}: {column.name} has more than the limit of {MAX_LABELS:,} different labels. "
            "Name the label column with --label."
        )
    return [None], np.zeros(len(column), np.uint32)


def _are_attacks(names: list[str | None]) -> np.ndarray:
    return np.array([name not in (None, NORMAL) for name in names], bool)


def same_label(raw: str, wanted: str) -> bool:
    """Whether two spellings are of one label. Signs count in numbers: -1 is not 1."""
    one, other = canonical(raw), canonical(wanted)
    if one and other and (_is_number(one) or _is_number(other)):
        return one == other
    return name_key(one or raw) == name_key(other or wanted)


def _is_number(name: str) -> bool:
    return re.fullmatch(r"-?\d[\d_]*", name) is not None
