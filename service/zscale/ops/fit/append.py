"""Summarizing data that is to be added to a scaler, as an append or as a partition."""

from collections.abc import Iterator

from zscale.io.source import Source
from zscale.limits import Limits
from zscale.ops.fit.new_columns import NewColumns, ignored_notices, with_new_features
from zscale.ops.fit.one_pass import SummarizedData, reader_for_plan, summarize_batches
from zscale.ops.fit.plan import plan_append, plan_like
from zscale.ops.fit.powers import estimate_powers, with_powers
from zscale.options import FitOptions
from zscale.scaler.fitted import FittedScaler
from zscale.schema import align
from zscale.schema.axes import ArrangedBatch


def summarize_append(
    source: Source, options: FitOptions, limits: Limits, base: FittedScaler
) -> SummarizedData:
    """The source is read once, unless `new_features` is `add`."""
    plan, labels = plan_like(base), base.labels

    def batches() -> Iterator[ArrangedBatch]:
        reader, axis = reader_for_plan(plan, options), plan.recipe.feature_axis
        return align.open_batches(source, reader, plan.schema, labels, axis, options, limits)

    new_columns = NewColumns(plan, options, reader_for_plan(plan, options), limits)
    if options.new_features == "add":
        for _ in new_columns.watch(batches()):
            pass
        added = new_columns.to_add()
        plan = plan_append(with_new_features(plan, added) if added else plan, options, added)
        found = summarize_batches(source, batches(), plan, options, limits)
    else:
        plan = plan_append(plan, options)
        found = summarize_batches(source, new_columns.watch(batches()), plan, options, limits)
        found.new_columns = new_columns.numeric()
        found.notices += ignored_notices(found.new_columns)
    if found.needs_second_pass:
        powers = estimate_powers(found.recipe, found.summary)
        plan = with_powers(plan, powers)
        found = summarize_batches(source, batches(), plan, options, limits)
        found.assumed_powers = powers.assumed
    if options.features is None:  # else each new column was either named or ruled out
        found.notices += new_columns.unread_notices()
    found.notices += align.mask_notices(plan.schema, options)
    return found
