"""The arguments that several commands share."""

from typing import Annotated, Literal

import typer

Dataset = Annotated[str, typer.Argument(help="The dataset's id.")]
Url = Annotated[
    str | None,
    typer.Option(
        "--url",
        metavar="URL",
        help="The service. By default ZSCALE_URL, or http://localhost:8000. "
        "A key is read from ZSCALE_API_KEY.",
    ),
]
Version = Annotated[
    str | None,
    typer.Option(
        "--version",
        metavar="VERSION",
        help="A number, an alias or 'latest'. By default the alias 'default', or else 'latest'.",
    ),
]
AsJson = Annotated[bool, typer.Option("--json", help="Print JSON, for programs.")]

# Declared by hand, so that a wrong value is a wrong command line, with exit status 2.
Mode = Annotated[
    Literal["new", "append"] | None,
    typer.Option(
        help="'append' merges into the latest version. By default 'append' with --partition, "
        "and 'new' without."
    ),
]
ExpectedVersion = Annotated[
    int | None,
    typer.Option(metavar="NUMBER", help="Refuse, unless this is the version now. 0 is for none."),
]
Description = Annotated[str | None, typer.Option(metavar="TEXT", help="Kept with the version.")]
IdempotencyKey = Annotated[
    str | None,
    typer.Option(
        metavar="TEXT", help="For 24 hours, the same command with this key counts only once."
    ),
]
