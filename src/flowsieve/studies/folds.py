"""The splits that every candidate in a comparison shares."""

import warnings
from dataclasses import dataclass, replace
from numbers import Integral
from typing import Any, Literal, get_args

import numpy as np
import polars as pl
from sklearn.model_selection import StratifiedGroupKFold, TimeSeriesSplit, check_cv

from flowsieve.learn.selection.wrapper import Split
from flowsieve.records.errors import InputError
from flowsieve.records.records import Records
from flowsieve.validation.splits import Splitter, codes_of

SplitName = Literal["auto", "time", "forward", "group", "random"]

LEFT_OUT_TEST_SHARE = 0.3
"""The normal rows that are tested beside each left-out attack: the customary 70/30."""


@dataclass(frozen=True)
class Fold:
    repeat: int
    name: str
    """A number, "test" for a test file, or the attack that is left out."""
    train: np.ndarray
    test: np.ndarray
    """Positions in the test records, which without a test file are the training records."""


@dataclass(frozen=True)
class Data:
    """The rows of a comparison. Without a test file, `test` is `train`."""

    train: Records
    test: Records
    labelled: np.ndarray
    """Which of the records that the user gave are in `train`."""


@dataclass(frozen=True)
class Protocol:
    folds: Any
    """A count, or whatever scikit-learn takes as ``cv``."""
    split: SplitName
    repeats: int
    leave_out: str | None

    def check(self, has_test: bool) -> None:
        if self.split not in get_args(SplitName):
            names = ", ".join(get_args(SplitName))
            raise InputError(f'There is no split "{self.split}". Choose from {names}.')
        own = not isinstance(self.folds, Integral)
        if (
            (not own and self.folds < 2)
            or self.repeats < 1
            or self.leave_out not in (None, "attack")
        ):
            raise InputError(
                'compare needs 2 or more folds, 1 or more repeats, and leave_out "attack" or None.'
            )
        if own + has_test + (self.split != "auto") > 1:
            raise InputError(
                "--test, --split and a splitter of your own each decide which rows are tested. "
                "Give only one of them."
            )
        if self.leave_out and (own or self.split in ("forward", "group")):
            raise InputError("--leave-out attack goes only with --split auto, time or random.")

    def kind(self, data: Data) -> str:
        """The split that is really used: a `SplitName` other than auto, "file" or "own"."""
        if data.test is not data.train:
            return "file"
        if not isinstance(self.folds, Integral):
            return "own"
        if self.split != "auto":
            return self.split
        groups = data.train.meta["group"]
        if groups.null_count() < len(groups) / 2 and not self.leave_out:
            return "group"
        return Splitter.of(data.train).kind

    def make_folds(self, data: Data, by_category: bool, seed: int) -> list[Fold]:
        """Repeat n splits with `seed` + n - 1. A split by time is the same in every repeat."""
        train, kind = data.train, self.kind(data)
        folds: list[Fold] = []
        if self.split == "random":  # Asked for by name, it may split a group.
            train = replace(train, meta=train.meta.with_columns(group=pl.lit(None, pl.String)))
            data = replace(data, train=train, test=train)
        own = _own_splits(self.folds, data, by_category) if kind == "own" else []
        for repeat in range(self.repeats):
            if self.leave_out:
                splits = _attacks_left_out(data, kind, seed + repeat)
            elif kind == "file":
                splits = {"test": (np.arange(len(train)), np.arange(len(data.test)))}
            else:
                numbered = enumerate(own or _splits(train, kind, self.folds, seed + repeat), 1)
                splits = {str(number): split for number, split in numbered}
            folds += (Fold(repeat + 1, name, *split) for name, split in splits.items())
        is_attack = train.is_attack
        for fold in folds:
            if not len(fold.test) or set(np.unique(is_attack[fold.train])) != set(
                np.unique(is_attack)
            ):
                raise _too_few(kind)
        return folds


def fold_table(folds: list[Fold], data: Data) -> pl.DataFrame:
    """Each record's side in each fold."""
    return pl.concat(
        records.meta.select("file", "row")[rows].select(
            pl.lit(fold.repeat).alias("repeat"),
            pl.lit(fold.name).alias("fold"),
            pl.lit(side).alias("side"),
            pl.all(),
        )
        for fold in folds
        for side, records, rows in (
            ("train", data.train, fold.train),
            ("test", data.test, fold.test),
        )
    )


def group_column(records: Records) -> pl.Series | None:
    """The groups that the user or the format gave, or else the source addresses."""
    if records.meta["group"].is_not_null().any():
        return records.meta["group"]
    host = records.schema.source_host
    return records.table[host] if host else None


def _too_few(kind: str) -> InputError:
    few = {"group": "groups", "forward": "early records", "own": "training rows"}
    return InputError(
        f"There are too few {few.get(kind, 'distinct records')} to keep both normal traffic and "
        "attacks in every fold. Give more records, fewer --folds, another --split or a --test file."
    )


def _splitter(records: Records, kind: str) -> Splitter:
    splitter = Splitter.of(records)
    if kind == "random":
        return Splitter(splitter.strata, splitter.bundles)
    if splitter.times is None:
        raise InputError(
            f"--split {kind} needs times, and most of these records have none. "
            "Name the column with --role COLUMN=time."
        )
    return splitter


def _splits(records: Records, kind: str, count: int, seed: int) -> list[Split]:
    if count >= len(records):
        raise _too_few(kind)
    if kind == "group":
        return _by_group(records, count, seed)
    splitter = _splitter(records, kind)
    if kind != "forward" or splitter.times is None:
        return splitter.folds(count, seed)
    order = np.argsort(splitter.times, kind="stable")
    return [(np.sort(order[a]), np.sort(order[b])) for a, b in TimeSeriesSplit(count).split(order)]


def _by_group(records: Records, count: int, seed: int) -> list[Split]:
    """Keep each group on one side. A row with no group stays with the rows identical to it."""
    if (groups := group_column(records)) is None:
        raise InputError(
            "--split group needs groups or source addresses, and these records have neither. "
            "Name a column with --role COLUMN=group."
        )
    is_attack, codes = records.is_attack, codes_of(groups)
    if groups.has_nulls():
        codes = np.where(groups.is_null(), len(codes) + Splitter.of(records).bundles, codes)
    if count > min(len(np.unique(codes)), np.bincount(is_attack).max()):
        raise _too_few("group")
    with warnings.catch_warnings(action="ignore"):  # A fold may test no attack: that is allowed.
        splitter = StratifiedGroupKFold(count, shuffle=True, random_state=seed)
        return list(splitter.split(codes, is_attack, codes))


def _own_splits(cv: Any, data: Data, by_category: bool) -> list[Split]:
    """The splitter sees a row for each record given, so that positions mean what its owner meant.

    Unlabelled records have the class and the group -1, and are dropped from both sides.
    """

    def for_every_record(values: np.ndarray) -> np.ndarray:
        filled = np.full(len(data.labelled), -1)
        filled[data.labelled] = values
        return filled

    train, groups = data.train, group_column(data.train)
    y = for_every_record(codes_of(train.meta["category"]) if by_category else train.is_attack)
    codes = None if groups is None else for_every_record(codes_of(groups))
    position = for_every_record(np.arange(len(train)))
    try:
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "The groups parameter is ignored")
            sides = [
                (position[a], position[b]) for a, b in check_cv(cv).split(y[:, None], y, codes)
            ]
    except (ValueError, TypeError, IndexError) as error:
        advice = ' Name the groups with roles={"COLUMN": "group"}.' * ("'groups'" in str(error))
        raise InputError(f"folds cannot split these records: {error}{advice}") from error
    splits = [(fit[fit >= 0], held[held >= 0]) for fit, held in sides]
    if not splits or any(np.isin(held, fit).any() for fit, held in splits):
        raise InputError("folds must give one or more splits, each with no row on both sides.")
    return splits


def _attacks_left_out(data: Data, kind: str, seed: int) -> dict[str, Split]:
    """Train without one kind of attack; test on that kind and on normal records never fitted."""
    train, test = data.train, data.test
    fit, held = np.arange(len(train)), np.arange(len(test))
    if test is train:
        fit, held = _splitter(train, kind).holdout(LEFT_OUT_TEST_SHARE, seed)
    attacks = train.meta["label"].filter(train.is_attack).unique().sort()
    tested = attacks.filter(attacks.is_in(test.meta["label"].implode()))
    if len(attacks) < 2 or not len(tested):
        raise InputError("--leave-out attack needs labels that name at least two kinds of attack.")
    normal = held[~test.is_attack[held]]
    return {
        attack: (
            fit[(train.meta["label"] != attack).to_numpy()[fit]],
            np.union1d(normal, (test.meta["label"] == attack).arg_true().to_numpy()),
        )
        for attack in tested
    }
