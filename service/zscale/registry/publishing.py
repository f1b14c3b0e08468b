"""Version policy: what each way of making a version does to a dataset, and when it is refused."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Literal, NamedTuple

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
from zscale.registry.writer import DatasetReader, PreparedVersion, Writer
from zscale.scaler import derive, merge
from zscale.scaler.checks import check_summary_size
from zscale.scaler.describe import scaler_notices
from zscale.scaler.fitted import FittedScaler
from zscale.scaler.partitions import FoldOptions

# After losing this many races to other processes, a write is prepared under the dataset's lock,
# so that it cannot starve.
_ATTEMPTS_WITHOUT_LOCK = 3


class _Outcome(NamedTuple):
    """A request's answer, and the version to store for it, if any."""

    answer: Answer
    prepared: PreparedVersion | None = None


_Prepare = Callable[["_Draft"], _Outcome | None]
"""Returns None if the request's data was read for a version that no longer fits."""


@dataclass(frozen=True)
class Publisher:
    """One caller's request for a dataset's next version. Each public method is one way to make it.

    They return the answer, which describes the new version. The version, its document and the
    answer are computed without the dataset's lock. The lock is only taken to check that the
    dataset has not changed meanwhile, and to commit.
    """

    registry: Registry
    dataset_id: str
    caller: Caller
    options: PublishOptions
    limits: Limits
    idempotency: Idempotency | None = None
    before_commit: Callable[[], None] = lambda: None  # may raise, to store nothing

    def fit(self, source: Source, options: FitOptions) -> Answer:
        """Fit data. It is read again only if a concurrent write changes the features or options."""
        if self.options.partition is None:
            _refuse_fold_options(self.options)
        answer = self._replay()
        while answer is None:
            answer = self._try_fit(source, options)
        return answer

    def push(self, fitted: FittedScaler, new_features: Literal["ignore", "add"] | None) -> Answer:
        """Store a scaler that was fitted elsewhere: as it is, appended, or as a partition."""
        self._refuse_refit()
        if self.options.partition is None:
            _refuse_fold_options(self.options)

        def prepare(draft: _Draft) -> _Outcome:
            if self.options.appends or self.options.partition is not None:
                fitted.complete_summary()
            if draft.parent is None:
                return draft.add_data(Fit(fitted, []), "import")
            addition, ignored = merge.as_addition(fitted, draft.parent.fitted, new_features)
            return draft.add_data(
                Fit(addition, merge.new_column_notices(ignored), ignored), "import"
            )

        return self._publish(prepare)

    def derive(self, source: Ref, options: DeriveOptions) -> Answer:
        """Give another version's statistics and partitions other options."""
        self._refuse_refit()
        return self._publish(lambda draft: draft.derive(source, options))

    def remove_partition(self, name: str) -> Answer:
        """Make a version that lacks one of the latest version's partitions."""
        return self._publish(lambda draft: draft.remove_partition(name))

    def _try_fit(self, source: Source, options: FitOptions) -> Answer | None:
        refit = self.options.mode == "refit"
        base = self._latest_scaler() if refit or self.options.appends else None
        fit = fit_source(source, options, self.limits, base, refit=refit)

        def prepare(draft: _Draft) -> _Outcome | None:
            if not merge.is_append_compatible(draft.parent.fitted if draft.parent else None, base):
                return None
            return draft.add_data(fit, "fit")

        return self._try_publish(prepare)

    def _latest_scaler(self) -> FittedScaler | None:
        try:
            return self.registry.resolve(self.dataset_id, LATEST).fitted
        except NotFound:
            return None

    def _refuse_refit(self) -> None:
        if self.options.mode == "refit":
            raise InvalidOption("The 'mode' 'refit' needs data. Send it to /fit, or use 'new'.")

    def _replay(self) -> Answer | None:
        if self.idempotency is None or self.options.dry_run:
            return None
        return self.registry.replay(self.caller, self.idempotency)

    def _publish(self, prepare: Callable[["_Draft"], _Outcome]) -> Answer:
        answer = self._try_publish(prepare)
        assert answer is not None
        return answer

    def _try_publish(self, prepare: _Prepare) -> Answer | None:
        if self.options.dry_run:
            _, outcome = self._prepare_without_lock(prepare)
            return outcome.answer if outcome else None
        with self.registry.publishing_turns.hold(self.dataset_id):
            answer = self._prepare_and_commit(prepare)
        self.registry.wait_until_visible()
        return answer

    def _prepare_and_commit(self, prepare: _Prepare) -> Answer | None:
        commit = partial(
            self.registry.commit, self.dataset_id, self.caller, idempotency=self.idempotency
        )
        for _ in range(_ATTEMPTS_WITHOUT_LOCK):
            revision, outcome = self._prepare_without_lock(prepare)
            if outcome is None:
                return None
            if answer := commit(partial(self._store_if_unchanged, outcome, revision)):
                return answer
        return commit(lambda writer: self._store(prepare(_Draft(writer, self)), writer))

    def _prepare_without_lock(self, prepare: _Prepare) -> tuple[int, _Outcome | None]:
        """The dataset's revision, and the outcome that is right while the dataset has it."""
        dataset = self.registry.dataset(self.dataset_id)
        while True:
            revision = dataset.revision()
            if answer := self._replay():  # a retry may have overtaken this request
                return revision, _Outcome(answer)
            try:
                return revision, prepare(_Draft(dataset, self))
            except Exception:
                # After a concurrent write, the error may come from a mix of old and new rows.
                if dataset.revision() == revision:
                    raise

    def _store_if_unchanged(
        self, outcome: _Outcome, revision: int, writer: Writer
    ) -> Answer | None:
        return self._store(outcome, writer) if writer.revision() == revision else None

    def _store(self, outcome: _Outcome | None, writer: Writer) -> Answer | None:
        if outcome is None:
            return None
        self.before_commit()
        if outcome.prepared is not None:
            writer.store(outcome.prepared)
        return outcome.answer


class _Draft:
    """Works out a dataset's next version from its present state. It stores nothing."""

    def __init__(self, dataset: DatasetReader, request: Publisher) -> None:
        self._dataset, self._request, self._options = dataset, request, request.options
        if self._options.expected_version is not None:
            dataset.expect_latest(self._options.expected_version)
        self._latest = dataset.latest(sketches=self._options.appends)
        # The version that this one takes its data or its options from.
        builds_on_latest = self._options.appends or self._options.mode == "refit"
        self.parent = self._latest if builds_on_latest else None

    def add_data(self, fit: Fit, action: PublishAction) -> _Outcome:
        """A version with new data: alone, appended to the parent, or as a partition."""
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
        return self._new_version(fitted, action, fit=fit, is_fresh=base is None)

    def derive(self, source: Ref, options: DeriveOptions) -> _Outcome:
        self.parent = parent = self._dataset.resolve(source, sketches=True)
        if self._options.mode is None and self._dataset.has_data_changed_since(parent):
            raise Conflict(
                f"Data was appended or partitions changed after version {parent.number}, and the "
                "next append would build on a version that lacks those changes. Use "
                "from_version='latest', or give mode='new' to go back on purpose."
            )
        derived = derive.from_scaler(parent.fitted, options, self._request.limits)
        if not parent.n_partitions:
            _refuse_fold_options(self._options)
            return self._new_version(derived, "import")
        fold_options = parent.fold_options.changed_by(self._options)
        fitted, change = changes.derive(self._dataset.partitions, parent, derived, fold_options)
        return self._new_version(fitted, "import", change)

    def remove_partition(self, name: str) -> _Outcome:
        self.parent = self._dataset.resolve(LATEST, sketches=True)
        fitted, change = changes.remove(self._dataset.partitions, self.parent, name)
        return self._new_version(fitted, "delete_partition", change)

    def _add_partition(
        self, name: str, fit: Fit, base: Version | None, action: PublishAction
    ) -> _Outcome:
        store = self._dataset.partitions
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
            return self._new_version(
                outcome.fitted, action, outcome.change, fit, is_fresh=base is None
            )
        # Nothing changes, so the latest version answers, with this request's warnings.
        assert self._latest is not None
        warnings = *fit.notices, *scaler_notices(self._latest.fitted), outcome
        version = replace(self._latest, warnings=warnings)
        return _Outcome(self._answer(version, self._dataset.aliases(), fit.ignored_columns))

    def _new_version(
        self,
        fitted: FittedScaler,
        action: PublishAction,
        partitions: PartitionChange | None = None,
        fit: Fit | None = None,
        *,
        is_fresh: bool = False,
    ) -> _Outcome:
        """Number, serialize and describe the version. With `is_fresh`, it replaces the data."""
        request, description = self._request, self._options.description
        if fitted.summary is not None:
            check_summary_size(fitted.summary.nbytes, request.limits)
        if description is None and self.parent is not None:
            description = self.parent.description
        warnings = [*(fit.notices if fit else ()), *scaler_notices(fitted)]
        if is_fresh and self._latest is not None:
            warnings += _differences_notices(self._latest.fitted, fitted)
        version = self._dataset.next_version(
            fitted, request.caller.name, partitions, description, warnings
        )
        prepared = (
            None if self._options.dry_run else PreparedVersion.of(version, partitions, action)
        )
        return _Outcome(self._answer(version, {}, fit.ignored_columns if fit else ()), prepared)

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
