import io

import numpy as np
import pytest

from tests.io import files
from zscale.io import formats
from zscale.io.source import AnswerContext, ReadHints


@pytest.mark.parametrize(
    ("order", "sent", "answered", "new_files"),
    [("C", "f8", "f8", 0), ("C", "f8", "f4", 0), ("C", "f4", "f8", 1), ("F", "f8", "f8", 1)],
)
def test_an_answer_takes_the_place_of_its_request_only_if_it_fits(order, sent, answered, new_files):
    array = np.arange(1_500_000, dtype=sent).reshape(-1, 3).copy(order)
    source, made = files.opened(files.npy(array)).source, []
    out = source.answer_file(lambda: made.append(io.BytesIO()) or made[-1])
    results = (files.halved(batch, dtype=answered) for batch in source.batches(ReadHints()))
    formats.NPY.write(results, AnswerContext(source, dict), out)
    out.seek(0)
    assert out.read() == files.npy(np.ascontiguousarray(array / 2, answered))
    assert len(made) == new_files


def test_an_answer_that_outgrows_its_request_halfway_is_whole():
    array = np.r_[np.full(600_000, 2.0), np.random.default_rng(0).normal(size=600_000)][:, None]
    source = files.opened(files.npy(array)).source
    out = source.answer_file(io.BytesIO)
    formats.JSON.write(
        map(files.halved, source.batches(ReadHints())), AnswerContext(source, dict), out
    )
    out.seek(0)
    assert np.array_equal(files.READ_ARRAY[formats.JSON](out.read()), array / 2)
