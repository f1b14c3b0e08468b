"""Several files or batches as one body: a tar archive, which the service reads as one table."""

import tempfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from zscale.client.encoding import bodies
from zscale.client.encoding.bodies import OutgoingBody
from zscale.client.encoding.data import encode
from zscale.client.encoding.options import query_and_body
from zscale.client.notices import warn
from zscale.io.files import END, member_header, member_padding
from zscale.io.formats import FORMATS, TAR
from zscale.local import files
from zscale.local.data import InMemoryData
from zscale.local.folders import DataFiles
from zscale.local.several import DataInParts
from zscale.local.streams import BatchStream

_EXTENSIONS = {each.media_type: each.extensions[0] for each in FORMATS}


@contextmanager
def encode_any_data(
    data: InMemoryData | Path | DataInParts, options: Mapping[str, Any]
) -> Iterator[tuple[dict[str, str], OutgoingBody]]:
    """The query and the body of a request whose answer holds no data."""
    if isinstance(data, DataFiles):
        warn(data.notices)
        yield query_and_body(_of_files(data), options)
    elif isinstance(data, BatchStream):
        with tempfile.TemporaryFile() as spool:  # a retry must send the same batches again
            spool.writelines(_archive(_members_of_batches(data)))
            yield query_and_body(bodies.of_file(spool, TAR.media_type), options)
    else:
        with encode(data, options) as encoded:
            yield encoded.query, encoded.body


def _of_files(data: DataFiles) -> OutgoingBody:
    def members() -> Iterator[tuple[str, str, OutgoingBody]]:
        for path, within_folder in data.found:
            # The service skips hidden files, but one that was listed is wanted.
            member = within_folder.with_name(f"file-{path.name}").as_posix()
            with files.open_input(path) as file:
                yield member, str(path), bodies.of_file(file, TAR.media_type)

    return OutgoingBody(TAR.media_type, None, lambda: _archive(members()))


def _members_of_batches(stream: BatchStream) -> Iterator[tuple[str, str, OutgoingBody]]:
    for name, data in stream.batches():
        with encode(data, {}) as encoded:
            yield f"batch{_EXTENSIONS[encoded.body.media_type]}", name, encoded.body


def _archive(members: Iterator[tuple[str, str, OutgoingBody]]) -> Iterator[bytes]:
    """Each member is its path in the archive, its name for messages, and its content."""
    for path, name, content in members:
        chunks, size = content.chunks(), content.size
        if size is None:
            chunks = list(chunks)
            size = sum(map(len, chunks))
        yield member_header(path, size, name)
        yield from chunks
        yield member_padding(size)
    yield END
