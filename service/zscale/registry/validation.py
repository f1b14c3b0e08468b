"""The rules for dataset ids, aliases, version numbers and descriptions."""

import re

from zscale.errors import InvalidOption, quoted

Ref = int | str | None
"""A version's number, an alias, `LATEST`, or None for `DEFAULT_ALIAS` if set and else `LATEST`."""

LATEST = "latest"
DEFAULT_ALIAS = "default"
# Like None, but a conflict if it would have to choose among versions whose results differ.
# No caller can send it, because an alias starts with a letter.
UNAMBIGUOUS = ":unambiguous"
LARGEST_NUMBER = 2**63 - 1
LONGEST_DESCRIPTION = 65_536

DATASET_ID = re.compile(r"[A-Za-z0-9][A-Za-z0-9._-]{0,127}")
NUMERAL = re.compile(r"[0-9]{1,18}")
_ALIAS = re.compile(r"[A-Za-z][A-Za-z0-9._-]{0,127}")
_SURROGATE = re.compile("[\ud800-\udfff]")


def check_alias(alias: str) -> None:
    if alias == LATEST:
        raise InvalidOption(
            "'latest' always means the newest version, so it cannot be an alias. "
            "Choose another name."
        )
    if not _ALIAS.fullmatch(alias):
        raise InvalidOption(
            f"{quoted(alias)} cannot be an alias. Use up to 128 letters, digits, "
            "'.', '_' and '-', and start with a letter."
        )


def check_description(description: str) -> None:
    if len(description) > LONGEST_DESCRIPTION:
        raise InvalidOption(
            f"The description has {len(description):,} characters. "
            f"Shorten it to {LONGEST_DESCRIPTION:,}."
        )
    if half := _SURROGATE.search(description):
        raise InvalidOption(
            f"Character {half.start() + 1} of the description is a lone surrogate, "
            f"{quoted(half.group())}. Send valid Unicode."
        )


def parse_ref(ref: Ref) -> Ref:
    """`ref`, checked, and with a numeral turned into its number."""
    if isinstance(ref, str) and NUMERAL.fullmatch(ref):
        ref = int(ref)
    if isinstance(ref, int) and (isinstance(ref, bool) or not 1 <= ref <= LARGEST_NUMBER):
        raise InvalidOption(f"A version's number is from 1 to {LARGEST_NUMBER:,}.")
    if isinstance(ref, str) and not _ALIAS.fullmatch(ref):
        raise InvalidOption(
            f"{quoted(ref)} cannot be a version. Give a version's number, an alias or 'latest'."
        )
    return ref
