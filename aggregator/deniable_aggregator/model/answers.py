"""What a query is answered with. The estimate route's JSON and its schema both come from these."""

import datetime
from typing import Annotated, Any, Literal

from msgspec import UNSET, Meta, Struct, UnsetType

# A row's value: a string, a boolean, a table's fields, or a path.
Value = Any
Counted = Annotated[
    Literal["devices", "reports"],
    Meta(description="Devices, where no device can have sent two of the reports."),
]
Complete = Annotated[bool, Meta(description="False while late reports can still arrive.")]
Represents = Annotated[
    Literal["devices", "device_days", "runs", "events"],
    Meta(description="What a report stands for."),
]
Total = Annotated[float, Meta(description="With one_in: the number before sampling.")]
MeanOf = Annotated[Literal["daily_total"], Meta(description="The mean is for a device and day.")]
Truth = Annotated[int | float, Meta(description="Only where devices are simulated.")]
Bounds = Annotated[list[float], Meta(description="A cell's west, south, east and north.")]
Town = Annotated[str | None, Meta(description="A cell's largest town, or else the nearest.")]


class ValueCount(Struct, gc=False):
    """How many of the reports came from one value."""

    value: Value
    count: Annotated[int | float, Meta(description="The best single guess, never negative.")]
    share: Annotated[float, Meta(ge=0, description="Of the reports that could have named it.")]
    unbiased: float
    stderr: float
    low: Annotated[float, Meta(description="With high, a 95% interval around unbiased.")]
    high: float
    significant: bool
    likely_low: Annotated[float, Meta(ge=0, description="With likely_high, the interval to show.")]
    likely_high: Annotated[float, Meta(ge=0)]
    share_low: Annotated[float, Meta(description="With share_high, the interval of share.")]
    share_high: float
    cut: bool | UnsetType = UNSET
    edges: list[float | None] | UnsetType = UNSET
    bounds: Bounds | UnsetType = UNSET
    town: Town | UnsetType = UNSET
    listed_in: Annotated[int, Meta(description="Reports that could name it.")] | UnsetType = UNSET
    total: Total | UnsetType = UNSET
    total_low: float | UnsetType = UNSET
    total_high: float | UnsetType = UNSET
    true: Truth | UnsetType = UNSET


class MeanEstimate(Struct):
    estimate: float
    stderr: float
    low: float
    high: float
    true: Truth | UnsetType = UNSET


class CoordinateMean(Struct, gc=False):
    index: int
    estimate: float
    stderr: float
    low: Annotated[float, Meta(description="With high, a 95% interval that allows for bias.")]
    high: float
    likely_low: Annotated[float, Meta(description="With likely_high, holds for all at once.")]
    likely_high: float
    true: Truth | UnsetType = UNSET


class Ends(Struct):
    """An interval. An end that reaches past a histogram's edges is null."""

    low: float | None
    high: float | None


class Quantile(Struct):
    estimate: float | None
    low: float | None
    high: float | None
    outside: Literal["below", "above"] | None
    interpolated: Ends | UnsetType = UNSET
    true: Truth | UnsetType = UNSET


_DAYS = {"first": "from", "last": "to"}


class Retained(Struct):
    """The share of a cohort that ran so many periods after its first."""

    after: int
    share: float
    low: float
    high: float


class CohortRetention(Struct):
    """The devices that were first seen in one week or month."""

    first: datetime.date
    last: datetime.date
    size: float
    size_low: float
    size_high: float
    retained: list[Retained]


class Part(Struct, kw_only=True, omit_defaults=True):
    """The estimate from one set of reports."""

    reports: int
    estimates: list[ValueCount]
    mean: MeanEstimate | UnsetType = UNSET
    means: list[CoordinateMean] | UnsetType = UNSET
    given: Annotated[MeanEstimate, Meta(description="Reports that shares are of.")] | UnsetType = (
        UNSET
    )
    full: Annotated[MeanEstimate, Meta(description="Share of sets.")] | UnsetType = UNSET
    detectable_share: float | UnsetType = UNSET
    quantiles: dict[str, Quantile] | UnsetType = UNSET
    levels: Annotated[list[str], Meta(description="Of a row's path.")] | UnsetType = UNSET
    mean_of: MeanOf | UnsetType = UNSET
    total: Total | UnsetType = UNSET
    total_low: float | UnsetType = UNSET
    total_high: float | UnsetType = UNSET
    cohorts: list[CohortRetention] | UnsetType = UNSET
    retention: Annotated[list[Retained], Meta(description="Of all cohorts.")] | UnsetType = UNSET
    notes: list[str] = []


class Period(Part, kw_only=True, rename=_DAYS):
    first: datetime.date
    last: datetime.date
    complete: Complete
    counted: Counted


class Segment(Part, kw_only=True):
    segment: str
    series: list[Period] | UnsetType = UNSET


class Change(Struct, gc=False):
    """A share or a mean, less that of the compared reports."""

    value: Value
    change: float
    stderr: float
    low: float
    high: float
    significant: bool
    likely_low: float
    likely_high: float
    lift: Annotated[float | None, Meta(description="The change over the compared figure.")] = None
    lift_low: Annotated[float | None, Meta(description="Null if that figure may be 0.")] = None
    lift_high: float | None = None
    forged: Annotated[
        int | None,
        Meta(description="About how many forged reports could explain it, if significant."),
    ] = None
    cut: bool | UnsetType = UNSET
    edges: list[float | None] | UnsetType = UNSET
    bounds: Bounds | UnsetType = UNSET
    town: Town | UnsetType = UNSET
    anywhere: (
        Annotated[Ends, Meta(description="Of a quantile: holds wherever values lie in their bins.")]
        | UnsetType
    ) = UNSET


class Imbalance(Struct):
    """Two segments whose sizes are too far from equal, or from their `split`, for chance."""

    reports: Annotated[list[int], Meta(description="This side's, and the compared side's.")]
    p_value: float


class Comparison(Struct, rename=_DAYS):
    first: datetime.date
    last: datetime.date
    complete: Complete
    counted: Counted
    segments: list[str]
    reports: int
    of: Literal["share", "mean"]
    values: Annotated[int, Meta(description="How many values were tested.")]
    changed: Annotated[int, Meta(description="How many of them changed significantly.")]
    changes: list[Change]
    notes: list[str]
    p_value: Annotated[float, Meta(description="Of the hypothesis that nothing changed.")] = 1
    quantiles: dict[str, Change] | UnsetType = UNSET
    retention: Annotated[list[Change], Meta(description="Each value is an age.")] | UnsetType = (
        UNSET
    )
    imbalance: Imbalance | UnsetType = UNSET
    split: (
        Annotated[str, Meta(description="With an imbalance, nothing is significant.")] | UnsetType
    ) = UNSET


class OtherFingerprint(Struct):
    """Reports of another definition, which the answer leaves out."""

    fingerprint: str
    reports: int
    reason: Annotated[str, Meta(description="Why it could not be merged.")] | UnsetType = UNSET


class MergedDefinition(Struct):
    """One of the definitions whose reports a merged answer adds up."""

    fingerprint: str
    epsilon: float
    reports: int
    since: Annotated[datetime.date | None, Meta(description="Its first day that is kept.")]
    changes: Annotated[list[str], Meta(description="From the definition before it.")]


class Result(Part, kw_only=True, rename=_DAYS):
    """What is presented. A tally, a release and a decoded file each lack some of an `Answer`."""

    first: datetime.date | None = None
    last: datetime.date | None = None
    complete: bool = True
    counted: Counted = "reports"
    represents: Represents | None = None
    population: str = ""
    app: str = ""
    metric: str = ""
    type: str
    epsilon: float | None = None
    unit: Annotated[str, Meta(description="Of a mean, an edge or a quantile.")] | UnsetType = UNSET
    dummies: Annotated[int, Meta(description="A shuffler's, beside reports.")] | UnsetType = UNSET
    in_segments: (
        Annotated[list[str], Meta(description="If only some were asked for.")] | UnsetType
    ) = UNSET
    values: Annotated[int, Meta(description="How many rows there were.")] | UnsetType = UNSET
    comparison: Comparison | UnsetType = UNSET
    series: list[Period] | UnsetType = UNSET
    segments: list[Segment] | UnsetType = UNSET
    definitions: list[MergedDefinition] | UnsetType = UNSET
    other_fingerprints: list[OtherFingerprint] = []


class Answer(Result, kw_only=True, rename=_DAYS):
    first: datetime.date
    last: datetime.date
    complete: Complete
    counted: Counted
    represents: Represents
    population: Annotated[str, Meta(description="In words, as in: 20% of ...")]
    app: str
    metric: str
    fingerprint: str
    epsilon: float
    other_fingerprints: list[OtherFingerprint]
