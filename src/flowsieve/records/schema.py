"""What each column of a table means, and how it may be used."""

from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, replace
from enum import StrEnum

from flowsieve.records.errors import InputError


class Role(StrEnum):
    NUMBER = "number"
    CATEGORY = "category"
    SEQUENCE = "sequence"  # A list of integers, such as a trace of system calls.
    LABEL = "label"
    CONTEXT = "context"  # Shown in alerts, never learned from: addresses, ids, times.
    IGNORED = "ignored"


LEARNABLE = (Role.NUMBER, Role.CATEGORY, Role.SEQUENCE)
# The meanings that code acts on.
SOURCE_ADDRESS = "source address"
START = "start"
GROUP = "group"
ATTACK_NAMES = "the kind of attack: it gives the label away"
OTHER_LABEL = "another label column: it gives the label away"


@dataclass(frozen=True)
class Column:
    name: str
    role: Role
    meaning: str = ""
    """In an analyst's words. For an ignored column, why it is ignored."""
    opt_in: bool = False
    """Learned from only on request."""
    unit: str = ""
    """How a value reads in a reason: "share" (a percentage), "seconds", "bytes" or nothing."""
    leak: str = ""
    """Why the values made this column opt-in, such as that it counts the rows."""
    declared: bool = False
    """The role comes from a layout or from --role, and no look at the values may change it."""

    def leaking(self, why: str) -> "Column":
        return replace(self, opt_in=True, leak=str(why))


@dataclass(frozen=True)
class Schema:
    format: str
    """The file format, such as "nsl-kdd" or "zeek"."""
    family: str
    """Formats of one family share columns: conn, kdd, kyoto, unsw-nb15, cic, adfa-ld or table."""
    columns: tuple[Column, ...]
    normal: tuple[str, ...] = ()
    """The labels that mean normal, if the user had to say."""
    roles: tuple[tuple[str, str], ...] = ()
    """Each column and role that the user gave with --role."""

    @property
    def label(self) -> str | None:
        """The column that the labels came from."""
        return next((column.name for column in self.columns if column.role == Role.LABEL), None)

    @property
    def source_host(self) -> str | None:
        """The column that holds the address of the host that acted."""
        return next((c.name for c in self.columns if c.meaning == SOURCE_ADDRESS), None)

    @property
    def features(self) -> list[Column]:
        return [column for column in self.columns if column.role in LEARNABLE and not column.opt_in]

    @property
    def ignored(self) -> dict[str, str]:
        """Each column that is neither a feature nor the label, with the reason."""
        reasons = {}
        for column in self.columns:
            if column.role == Role.IGNORED:
                reasons[column.name] = column.meaning
            elif column.role == Role.CONTEXT:
                reasons[column.name] = "context: shown with verdicts, never learned from"
            elif column.opt_in:
                reasons[column.name] = column.leak or "learned from only with --include"
        return reasons

    def extended(self, columns: Iterable[Column]) -> "Schema":
        return replace(self, columns=(*self.columns, *columns))

    def ignoring(self, reasons: Mapping[str, str]) -> "Schema":
        columns = (
            Column(old.name, Role.IGNORED, reasons[old.name]) if old.name in reasons else old
            for old in self.columns
        )
        return replace(self, columns=tuple(columns))

    def choosing(self, include: Collection[str] = (), exclude: Collection[str] = ()) -> "Schema":
        """Turn opt-in features on, and others off."""
        learnable = [column.name for column in self.columns if column.role in LEARNABLE]
        allowed = {*learnable, *(column.name for column in self.columns if column.name in exclude)}
        if unknown := [name for name in (*include, *exclude) if name not in allowed]:
            raise InputError(
                f"{', '.join(unknown)}: not a feature of these records. "
                f"Choose from {', '.join(learnable)}."
            )
        columns = (
            replace(old, opt_in=False, declared=True) if old.name in include else old
            for old in self.columns
        )
        chosen = replace(self, columns=tuple(columns))
        return chosen.ignoring(dict.fromkeys(exclude, "left out with --exclude"))
