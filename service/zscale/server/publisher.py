"""From a request to the next version of its dataset, and the answer that describes it."""

from collections.abc import Sequence
from dataclasses import replace

from zscale.errors import Conflict, InvalidOption, Notice
from zscale.io.source import notices_as_json
from zscale.ops.fit.build import Contribution, differences_from_previous
from zscale.ops.fit.pushed import contribution_of_scaler
from zscale.options import DeriveOptions
from zscale.options.service import PublishOptions, PushOptions
from zscale.registry import Answer, Version, Writer
from zscale.registry.listings import PublishAction
from zscale.registry.partitions import changes
from zscale.registry.partitions.store import PartitionChange
from zscale.registry.validation import Ref
from zscale.scaler import derive
from zscale.scaler.checks import check_summary_size
from zscale.scaler.describe import describe
from zscale.scaler.fitted import FittedScaler
from zscale.scaler.partitions import FoldOptions
from zscale.server.schemas.requests import PublishRequest
from zscale.server.transport.call import Call
from zscale.server.transport.response import json_answer


class Publisher:
    """Makes one version, while the dataset's lock is held. Each `publish_` method is one way.

    They return the version that answers the request. For a partition that changes nothing, that
    is the latest one, with this request's warnings.
    """

    def __init__(self, writer: Writer, options: PublishRequest, call: Call) -> None:
        if options.expected_version is not None:
            writer.expect_latest(options.expected_version)
        self._writer, self._options, self._call = writer, options, call
        self._latest = writer.latest(sketches=options.appends)
        self._parent = self._latest if options.appends else None  # the version to build on
        call.expect_memory(self.base.nbytes if self.base else 0)

    @property
    def base(self) -> FittedScaler | None:
        """The scaler that an append adds to."""
        return self._parent.fitted if self._parent else None

    def publish_data(self, own: Contribution, action: PublishAction = "fit") -> Version:
        """`own` must have been read as `base` reads data."""
        refuse_implicit_reset(self._latest, self._options)
        if self._options.partition is not None:
            return self._publish_partition(self._options.partition, own, action)
        if self._parent and self._parent.n_partitions:
            raise Conflict(
                f"Version {self._parent.number} is made of partitions, so what is added to it "
                "needs a name too. Give 'partition', or start afresh with mode 'new'."
            )
        make = self.base.extended if self.base else FittedScaler.of_summary
        return self._publish(make(own.recipe, own.schema, own.summary), action, own.notices)

    def publish_scaler(
        self, fitted: FittedScaler, options: PushOptions
    ) -> tuple[Version, Sequence[str]]:
        """Store it as it is, unless it is appended or is a partition.

        Beside the version come the features that it ignored.
        """
        refuse_implicit_reset(self._latest, options)
        if options.appends:
            fitted.check_mergeable()
        if self.base is None and options.partition is None:
            return self._publish(fitted, "import"), ()
        own, ignored = contribution_of_scaler(fitted, self.base, options.new_features)
        return self.publish_data(own, "import"), ignored

    def publish_derived(self, source: Ref, changed: DeriveOptions) -> Version:
        """Another version's statistics and partitions, with other options."""
        self._parent = parent = self._writer.resolve(source, sketches=True)
        if self._options.mode is None and self._writer.has_data_changed_since(parent):
            raise Conflict(
                f"Data was appended or partitions changed after version {parent.number}, and the "
                "next append would build on a version that lacks those changes. Use "
                "from_version='latest', or give mode='new' to go back on purpose."
            )
        self._call.expect_memory(parent.fitted.nbytes)
        derived = derive.derivation(parent.fitted, changed, self._call.limits)
        if not parent.n_partitions:
            refuse_fold_options(self._options)
            return self._publish(derived.scaler(), "import")
        fold_options = parent.fold_options.changed_by(self._options)
        fitted, change = changes.derive(self._writer.partitions, parent, derived, fold_options)
        return self._publish(fitted, "import", partitions=change)

    def _publish_partition(self, name: str, own: Contribution, action: PublishAction) -> Version:
        store, parent = self._writer.partitions, self._parent
        sent = changes.Partition(name, own.recipe, own.schema, own.summary)
        if parent is None:
            fold_options = FoldOptions().changed_by(self._options)
            outcome = changes.start(store, self._latest, sent, fold_options)
        elif parent.n_partitions:
            parent.fold_options.check_kept_by(self._options)
            outcome = changes.put(store, parent, sent)
        else:
            raise Conflict(
                f"Version {parent.number} is not made of partitions, so it cannot take one. "
                "Start afresh by sending the first partition with mode 'new', or leave out "
                "'partition' and append."
            )
        if isinstance(outcome, Notice):
            assert self._latest is not None
            warnings = *own.notices, *self._latest.fitted.notices(), outcome
            return replace(self._latest, warnings=warnings)
        return self._publish(outcome.fitted, action, own.notices, outcome.change)

    def _publish(
        self,
        fitted: FittedScaler,
        action: PublishAction,
        notices: Sequence[Notice] = (),
        partitions: PartitionChange | None = None,
    ) -> Version:
        if fitted.summary is not None:
            check_summary_size(fitted.summary.nbytes, self._call.limits)
        text, warnings = self._options.description, [*notices, *fitted.notices()]
        if self._parent is not None:
            text = self._parent.description if text is None else text
            action = "append" if self._options.appends else action
        elif self._latest is not None:
            warnings += differences_from_previous(self._latest.fitted, fitted)
        return self._writer.publish(
            fitted, partitions=partitions, description=text, warnings=warnings, action=action
        )

    def answer(self, version: Version, also_ignored: Sequence[str] = ()) -> Answer:
        is_new = self._latest is None or version.number != self._latest.number
        aliases = {} if is_new else self._writer.aliases()
        names = [alias for alias, number in aliases.items() if number == version.number]
        return description_of(version, names, brief=self._options.brief, also_ignored=also_ignored)


def refuse_implicit_reset(latest: Version | None, options: PublishOptions) -> None:
    """Raise `Conflict` if a request would replace a feed just by leaving out `partition`."""
    if latest and latest.n_partitions and options.partition is None and options.mode is None:
        raise Conflict(
            f"Version {latest.number} of {latest.dataset_id!r} is made of partitions, and this "
            "request would replace them all. Give 'partition' to add to them, or mode='new' to "
            "start afresh."
        )


def refuse_fold_options(options: PublishRequest) -> None:
    """For a request whose version will have no partitions."""
    for name in FoldOptions().changed_by(options).as_options():
        raise InvalidOption(
            f"{name!r} only applies to a version that is made of partitions. Leave it out, or "
            "send the data with a 'partition'."
        )


def description_of(
    version: Version, aliases: list[str], *, brief: bool, also_ignored: Sequence[str] = ()
) -> Answer:
    """`also_ignored` are columns of this request's data that the fitted table does not have."""
    described = describe(version.fitted, brief=brief)
    fields = {
        "dataset_id": version.dataset_id,
        "version": version.number,
        "created_at": version.created_at,
        "created_by": version.created_by,
        "aliases": aliases,
        "description": version.description,
        "n_partitions": version.n_partitions,
        **described,
        "options": described["options"] | version.fold_options.as_options(),
        "ignored": [*described["ignored"], *also_ignored],
        "warnings": notices_as_json(version.warnings),
    }
    return json_answer(fields, version.number)
