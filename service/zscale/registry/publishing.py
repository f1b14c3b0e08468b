"""Version policy: what each way of making a version does to a dataset, and when it is refused."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from typing import Literal

from zscale.errors import Conflict, InvalidOption, NotFound, Notice, listed
from zscale.io.source import Source
from zscale.limits import Limits
from zscale.ops.fit import Fit, fit_source
from zscale.options import DeriveOptions, FitOptions
from zscale.options.service import PublishOptions
from zscale.registry.answers import Answer, Idempotency, describe_version
from zscale.registry.callers import Caller
from zscale.registry.listings import PublishAction
from zscale.registry.partitions import changes
from zscale.registry.partitions.store import PartitionChange
from zscale.registry.registry import Registry
from zscale.registry.versions import LATEST, Ref, Version
from zscale.registry.writer import Writer
from zscale.scaler import derive, merge
from zscale.scaler.checks import check_summary_size
from zscale.scaler.describe import scaler_notices
from zscale.scaler.fitted import FittedScaler
from zscale.scaler.partitions import FoldOptions


class _BaseChanged(Exception):
    """While the data was read, a version with other features or options became the latest."""


@dataclass(frozen=True)
class Publisher:
    """One caller's request for a dataset's next version. Each public method is one way to make it.

    They return the answer, which describes the new version.
    """

    registry: Registry
    dataset_id: str
    caller: Caller
    options: PublishOptions
    limits: Limits
    idempotency: Idempotency | None = None

    def fit(self, source: Source, options: FitOptions) -> Answer:
        """Fit data. It is read outside the dataset's lock, and only merged inside it."""
        if self.options.partition is None:
            _refuse_fold_options(self.options)
        if self.idempotency and (answer := self.registry.replay(self.caller, self.idempotency)):
            return answer
        while True:
            try:
                return self._try_fit(source, options)
            except _BaseChanged:
                continue

    def push(self, fitted: FittedScaler, new_features: Literal["ignore", "add"] | None) -> Answer:
        """Store a scaler that was fitted elsewhere: as it is, appended, or as a partition."""
        self._refuse_refit()
        if self.options.partition is None:
            _refuse_fold_options(self.options)

        def make(draft: _Draft) -> Answer:
            if self.options.appends or self.options.partition is not None:
                fitted.complete_summary()
            if draft.parent is None:
                return draft.add_data(Fit(fitted, []), "import")
            addition, ignored = merge.as_addition(fitted, draft.parent.fitted, new_features)
            return draft.add_data(
                Fit(addition, merge.new_column_notices(ignored), ignored), "import"
            )

        return self._write(make)

    def derive(self, source: Ref, options: DeriveOptions) -> Answer:
        """Give another version's statistics and partitions other options."""
        self._refuse_refit()
        return self._write(lambda draft: draft.derive(source, options))

    def remove_partition(self, name: str) -> Answer:
        """Make a version that lacks one of the latest version's partitions."""
        return self._write(lambda draft: draft.remove_partition(name))

    def _try_fit(self, source: Source, options: FitOptions) -> Answer:
        refit = self.options.mode == "refit"
        base = self._latest_scaler() if refit or self.options.appends else None
        fit = fit_source(source, options, self.limits, base, refit=refit)

        def make(draft: _Draft) -> Answer:
            if not merge.is_append_compatible(draft.parent.fitted if draft.parent else None, base):
                raise _BaseChanged
            return draft.add_data(fit, "fit")

        return self._write(make)

    def _latest_scaler(self) -> FittedScaler | None:
        try:
            return self.registry.resolve(self.dataset_id, LATEST).fitted
        except NotFound:
            return None

    def _refuse_refit(self) -> None:
        if self.options.mode == "refit":
            raise InvalidOption("The 'mode' 'refit' needs data. Send it to /fit, or use 'new'.")

    def _write(self, make: Callable[["_Draft"], Answer]) -> Answer:
        def action(writer: Writer) -> Answer:
            return make(_Draft(writer, self))

        idempotency = None if self.options.dry_run else self.idempotency
        return self.registry.write(self.dataset_id, self.caller, action, idempotency)


class _Draft:
    """The next version of a dataset whose lock is held."""

    def __init__(self, writer: Writer, request: Publisher) -> None:
        self._writer, self._request, self._options = writer, request, request.options
        if self._options.expected_version is not None:
            writer.expect_latest(self._options.expected_version)
        self._latest = writer.latest(sketches=self._options.appends)
        # The version that this one takes its data or its options from.
        builds_on_latest = self._options.appends or self._options.mode == "refit"
        self.parent = self._latest if builds_on_latest else None

    def add_data(self, fit: Fit, action: PublishAction) -> Answer:
        """Publish new data: alone, appended to the parent, or as a partition."""
        options, latest = self._options, self._latest
        if latest and latest.n_partitions and options.partition is None and options.mode is None:
            raise Conflict(
                f"Version {latest.number} of {latest.dataset_id!r} is made of partitions, and this "
                "request would replace them all. Give 'partition' to add to them, or mode='new' to "
                "start afresh."
            )
        base = self.parent if options.appends else None
        action = action if base is None else "append"
        if options.partition is not None:
            return self._add_partition(options.partition, fit, base, action)
        if base and base.n_partitions:
            raise Conflict(
                f"Version {base.number} is made of partitions, so what is added to it needs a name "
                "too. Give 'partition', or start afresh with mode 'new'."
            )
        fitted = fit.scaler if base is None else base.fitted.extended(fit.scaler)
        return self._publish(fitted, action, fit=fit, is_fresh=base is None)

    def derive(self, source: Ref, options: DeriveOptions) -> Answer:
        self.parent = parent = self._writer.resolve(source, sketches=True)
        if self._options.mode is None and self._writer.has_data_changed_since(parent):
            raise Conflict(
                f"Data was appended or partitions changed after version {parent.number}, and the "
                "next append would build on a version that lacks those changes. Use "
                "from_version='latest', or give mode='new' to go back on purpose."
            )
        derived = derive.from_scaler(parent.fitted, options, self._request.limits)
        if not parent.n_partitions:
            _refuse_fold_options(self._options)
            return self._publish(derived, "import")
        fold_options = parent.fold_options.changed_by(self._options)
        fitted, change = changes.derive(self._writer.partitions, parent, derived, fold_options)
        return self._publish(fitted, "import", change)

    def remove_partition(self, name: str) -> Answer:
        self.parent = self._writer.resolve(LATEST, sketches=True)
        fitted, change = changes.remove(self._writer.partitions, self.parent, name)
        return self._publish(fitted, "delete_partition", change)

    def _add_partition(
        self, name: str, fit: Fit, base: Version | None, action: PublishAction
    ) -> Answer:
        store = self._writer.partitions
        if base is None:
            inherited = self.parent.fold_options if self.parent else FoldOptions()
            fold_options = inherited.changed_by(self._options)
            outcome = changes.start(store, self._latest, name, fit.scaler, fold_options)
        elif base.n_partitions:
            base.fold_options.check_kept_by(self._options)
            outcome = changes.put(store, base, name, fit.scaler)
        else:
            raise Conflict(
                f"Version {base.number} is not made of partitions, so it cannot take one. "
                "Start afresh by sending the first partition with mode 'new', or leave out "
                "'partition' and append."
            )
        if not isinstance(outcome, Notice):
            return self._publish(outcome.fitted, action, outcome.change, fit, is_fresh=base is None)
        # Nothing changes, so the latest version answers, with this request's warnings.
        assert self._latest is not None
        warnings = *fit.notices, *scaler_notices(self._latest.fitted), outcome
        version = replace(self._latest, warnings=warnings)
        return self._answer(version, self._writer.aliases(), fit.ignored_columns)

    def _publish(
        self,
        fitted: FittedScaler,
        action: PublishAction,
        partitions: PartitionChange | None = None,
        fit: Fit | None = None,
        *,
        is_fresh: bool = False,
    ) -> Answer:
        """Store the version, unless it is a dry run. `is_fresh` means that it replaces the data."""
        request, description = self._request, self._options.description
        if fitted.summary is not None:
            check_summary_size(fitted.summary.nbytes, request.limits)
        if description is None and self.parent is not None:
            description = self.parent.description
        warnings = [*(fit.notices if fit else ()), *scaler_notices(fitted)]
        if is_fresh and self._latest is not None:
            warnings += _differences_notices(self._latest.fitted, fitted)
        if self._options.dry_run:
            now, author = datetime.now(UTC), request.caller.name
            version = Version(request.dataset_id, 0, fitted, now, author, description, (*warnings,))
            if partitions is not None:
                version = partitions.applied_to(version)
        else:
            version = self._writer.publish(
                fitted,
                partitions=partitions,
                description=description,
                warnings=warnings,
                action=action,
            )
        return self._answer(version, {}, fit.ignored_columns if fit else ())

    def _answer(self, version: Version, aliases: dict[str, int], ignored: Sequence[str]) -> Answer:
        options = self._options
        return describe_version(
            version, aliases, brief=options.brief, also_ignored=ignored, dry_run=options.dry_run
        )


def _refuse_fold_options(options: PublishOptions) -> None:
    """Refuse `window` and `half_life` for a version that will have no partitions."""
    for name in FoldOptions().changed_by(options).as_options():
        raise InvalidOption(
            f"{name!r} only applies to a version that is made of partitions. Leave it out, or "
            "send the data with a 'partition'."
        )


def _differences_notices(previous: FittedScaler, fitted: FittedScaler) -> list[Notice]:
    """A warning, if a fresh version has other features or options than the one before it."""
    if not (names := merge.differences(fitted, previous)):
        return []
    message = f"This version differs from the one before in {listed(names)}."
    if "features" in names:
        message += f" It has {listed(fitted.features)}, where that had {listed(previous.features)}."
    return [Notice("differs_from_previous", message)]
