"""`--role COLUMN=ROLE`: the roles that the user gives to columns."""

from collections.abc import Sequence
from dataclasses import replace

from flowsieve.readers.cells import to_text
from flowsieve.readers.contract import ReadOptions
from flowsieve.records.connections import FAMILY
from flowsieve.records.errors import InputError
from flowsieve.records.labels import name_key
from flowsieve.records.records import Records
from flowsieve.records.schema import ATTACK_NAMES, GROUP, START, Column, Role

ROLES = {
    "number": (Role.NUMBER, ""),
    "category": (Role.CATEGORY, ""),
    "time": (Role.CONTEXT, START),
    "group": (Role.CONTEXT, GROUP),
    "attack-name": (Role.IGNORED, ATTACK_NAMES),
    "ignore": (Role.IGNORED, "left out with --role"),
}


def column_as(name: str, word: str) -> Column:
    """The column that one of the words in `ROLES` stands for."""
    role, meaning = ROLES[word]
    return Column(name, role, meaning or name, declared=True)


def find_column(wanted: str, *spellings: Sequence[str]) -> int | None:
    """A name's position in any of these headers; an exact match wins over a loose one."""
    for spell in (str, name_key):
        for names in spellings:
            keys = [spell(name) for name in names]
            if spell(wanted) in keys:
                return keys.index(spell(wanted))
    return None


def given_roles(file: str, options: ReadOptions, *spellings: Sequence[str]) -> dict[int, str]:
    """The role given to each position. A later file may lack a column, but the first may not."""
    given = {}
    for name, word in options.roles.items():
        if word not in ROLES:
            raise InputError(f'"{word}" is not a role. Give {name} one of {", ".join(ROLES)}.')
        if (position := find_column(name, *spellings)) is not None:
            given[position] = word
        elif not options.columns:
            raise InputError(
                f"{file}: no column is named {name}. "
                f"Give --role one of {', '.join(spellings[-1][:60])}."
            )
    for word in ("time", "group", "attack-name"):
        if list(given.values()).count(word) > 1:
            raise InputError(f"Only one column can have the role {word}.")
    return given


def with_roles(batch: Records, options: ReadOptions) -> Records:
    """Record the user's choices on the schema, and apply those that connections can take."""
    schema = replace(batch.schema, normal=options.normal, roles=tuple(options.roles.items()))
    meta, names = batch.meta, batch.table.columns
    if options.roles and schema.family == FAMILY and len(batch):
        for position, word in given_roles(meta["file"][0], options, names).items():
            name = names[position]
            if word not in ("group", "ignore"):
                raise InputError(
                    f"{name}={word}: the columns of connections have fixed meanings. "
                    "They take only the roles group and ignore."
                )
            if word == "group":
                meta = meta.with_columns(group=to_text(batch.table[name]))
            if word == "ignore" or name in (column.name for column in schema.features):
                schema = schema.ignoring({name: ROLES["ignore"][1]})
    return replace(batch, schema=schema, meta=meta)
